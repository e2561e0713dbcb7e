// Variables, as trees that open.

/** Sets apart what stands in place of a value. @param {string} text */
function valueText(text) {
  return element("span", /^(<[a-z :-]+>|\.\.\.)$/.test(text) ? "absent" : "value", text);
}

/**
 * Makes a row, which opens if the variable has parts. They are drawn only then.
 * @param {Variable} variable
 * @param {string} [remark]
 * @returns {HTMLElement}
 */
function variableRow({ name, type, value, declared, parts }, remark) {
  const [note, meaning] = declared ? declarationNotes[declared] : [];
  const typeLabel = element("span", "type cut", withoutScopes(textAt(type)));
  typeLabel.title = clean(textAt(type));
  const cells = [
    element("span", "assignment", name && element("b", "", name), name && element("span", "faint", " = "), note && tag(note, meaning), valueText(value),
      remark && element("span", "faint", " " + remark)),
    !!type && typeLabel,
  ];
  const classes = declared === "below" ? "variable unset" : "variable";
  if (!parts) return element("div", classes, ...cells);
  const tree = element("details", "", element("summary", classes, ...cells));
  tree.addEventListener("toggle", () => {
    if (tree.children.length === 1) tree.append(element("div", "parts", ...parts.map((part) => variableRow(part))));
  });
  return tree;
}

/** @param {string} title @param {Variable[]} variables */
function variableSection(title, variables) {
  return variables.length > 0 && element("section", "variables", element("h2", "", title), ...variables.map((variable) => variableRow(variable)));
}

/** Explains the marks that some variables have. @param {Variable[]} variables */
function variableLegend(variables) {
  const absences = Object.entries(absenceMeanings).filter(([mark]) => variables.some(({ value }) => value.includes(mark)));
  const [note, meaning] = declarationNotes.below;
  return [
    variables.some(({ declared }) => declared === "below") && definition(tag(note), meaning),
    ...absences.map(([mark, meaning]) => definition(element("code", "absent", mark), meaning)),
  ];
}
