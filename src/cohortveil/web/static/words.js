// How figures, roles and methods are said.

export const count = (number) => number.toLocaleString("en-US");
export const quoted = (names) => names.map((name) => `"${name}"`).join(", ");

/** Never rounds some to none, or most to all. */
export function percent(share, digits = 1) {
  const least = 10 ** -digits;
  if (share > 0 && 100 * share < least) return `<${least.toFixed(digits)}%`;
  if (share < 1 && 100 * share > 100 - least) return `>${100 - least}%`;
  return `${(100 * share).toFixed(share === 0 || share === 1 ? 0 : digits)}%`;
}

export const methodName = (methods, name) => (methods[name] ? `${methods[name].offer[0]}: ${name}` : name);
