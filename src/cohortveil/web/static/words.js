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

export const ROLES = {
  identifier: ["Leave out", "An identifier: it names the patient, or is not needed."],
  person: ["Patient number", "Says whose row it is, so that people are counted. Left out."],
  quasi: ["Quasi-identifier", "What others could know, such as age. Blurred until people look alike."],
  facts: ["Fact", "What someone might know, such as a length of stay. Made vaguer where it is rare."],
  sensitive: ["Sensitive", "What nobody must link to a patient, such as an outcome. Released as written, unless it is a fact too."],
  keep: ["Keep as written", "Released unchanged and unprotected."],
};

export const methodName = (methods, name) => (methods[name]?.offer ? `${methods[name].offer[0]}: ${name}` : name);
