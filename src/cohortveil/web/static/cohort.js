// The open tables' columns, as one list.

import { store } from "./store.js";

export const within = (table) => (table === store.state.data.tables[0].key ? [] : ["tables", table]);
export const valueAt = (keys, values) => keys.reduce((inner, key) => inner?.[key], values);

/** Those with any of these roles, or all. `title` tells a column from its namesakes in other tables. */
export function columnsOf(...roles) {
  const { data, spec } = store.state;
  const every = data.tables.flatMap(({ key, columns }, at) => columns.map((column) => {
    const keys = [...within(key), "columns", column.name];
    return { ...column, table: key, keys, title: at ? `${key}.${column.name}` : column.name, settings: valueAt(keys, spec) ?? {} };
  }));
  return every.filter(({ role }) => !roles.length || roles.includes(role));
}
