// The stack as it lies in memory: a box for each frame, and in it a row for each slot.

const stackColumn = element("div", "stack");
const lesson = element("div", "lesson");
const everyFrame = Object.assign(element("input", ""), { type: "checkbox", onchange: () => drawStack() });
const stackPane = element("section", "panel column",
  element("div", "title-bar", element("h2", "", "The stack in memory"), element("label", "faint", everyFrame, " open every frame")), stackColumn, lesson);
const stackRoving = new Roving(stackColumn, ".box-title, .slot", (row) => row.click());
lesson.ariaLive = "polite";

/** @param {number} size */
const sizeText = (size) => (size < 10240 ? plural(size, "byte") : (size / 1024).toFixed(0) + " KiB");

/** @param {string | undefined} address @returns {{place: number, slot: string} | undefined} the slot that holds it */
function slotAt(address) {
  if (!address) return undefined;
  const sought = BigInt(address);
  for (const frame of selection.frames) {
    const slots = slotsOf(frame), slot = sought >= (slots.at(-1)?.address ?? 0n) && slots.find((s) => s.address <= sought);
    if (slot && sought < slot.address + BigInt(slot.size)) return { place: frame.place, slot: hex(slot.address) };
  }
  return undefined;
}

/** @param {PlacedSlot} slot */
function follow(slot) {
  const target = slotAt(slot.target);
  if (target) select(selection.thread, { ...target, jump: true });
}

/** Says what a slot points at: as a link, if that is on this stack. @param {PlacedSlot} slot */
function pointee(slot) {
  const text = "→ " + textAt(slot.pointsAt);
  if (!slotAt(slot.target)) return !!slot.pointsAt && element("span", "pointee faint", text);
  const link = element("span", "pointee link", text);
  link.role = "link";
  link.addEventListener("click", (event) => {
    event.stopPropagation();
    follow(slot);
  });
  return link;
}

/** @param {Slot} slot @returns {Child[]} */
function slotTitle({ role, name }) {
  return name ? [(role === "argument" ? "arg" : role.split("-")[0]) + " ", element("b", "cut", name)] : [role.replace("-", " ")];
}

/** @param {PlacedSlot} slot @param {Frame} frame @param {number} place is the one to select with it */
function slotRow(slot, frame, place) {
  const address = hex(slot.address), notes = [(!slot.value || slot.size > 8) && sizeText(slot.size), slot.note].filter(Boolean).join(", ");
  const row = element("div", "slot role-" + slot.role,
    element("span", "address faint", address),
    element("span", "offset", `${frame.contents?.baseName}${slot.offset < 0 ? "" : "+"}${slot.offset}`),
    element("span", "role", ...slotTitle(slot)),
    element("span", "contents", ...(slot.marks ?? []).map((name) => element("span", "register-mark", "← " + name)),
      element("span", "held", slot.value), " ", pointee(slot), notes && element("span", "faint", ` (${notes}) `),
      slot.overwritten && element("b", "alarm", " overwritten"), slot.overflowed && element("b", "alarm", " ↑ the overflow began here")));
  row.classList.toggle("overwritten", !!slot.overwritten);
  row.classList.toggle("overflowed", !!slot.overflowed);
  row.classList.toggle("selected", address === selection.slot);
  row.addEventListener("click", () => select(selection.thread, { place, slot: address }));
  row.addEventListener("keydown", (event) => event.key === "ArrowRight" && !isTaken(event) && follow(slot));
  return row;
}

/** A closed frame shows its slots as a strip of colours. @param {Slot[]} slots */
function strip(slots) {
  return element("span", "strip", ...slots.map((slot) => {
    const part = element("i", slot.overwritten ? "overwritten" : "role-" + slot.role);
    part.style.flexGrow = String(Math.sqrt(slot.size));
    return part;
  }));
}

/** @param {Frame} frame @param {boolean} isSelected */
function frameBox(frame, isSelected) {
  const slots = slotsOf(frame), place = isSelected ? selection.place : frame.place;
  const isOpen = isSelected || everyFrame.checked || slots.some((slot) => slot.overwritten || slot.overflowed);
  const title = button(isSelected ? "box-title selected" : "box-title", () => select(selection.thread, { place }),
    element("span", "faint", "#" + frame.number), callLabel(frame.call), strip(slots),
    element("span", "faint size", sizeText(slots.reduce((sum, slot) => sum + slot.size, 0))));
  title.id = "box-" + frame.number;
  title.ariaExpanded = String(isOpen);
  return element("div", isSelected ? "box selected" : "box", title, isOpen && element("div", "slots", ...slots.map((slot) => slotRow(slot, frame, place))));
}

/** @param {Frame | undefined} owner */
function drawLesson(owner) {
  const slot = owner && slotsOf(owner).find(({ address }) => hex(address) === selection.slot);
  if (!slot) return fill(lesson, ...Object.keys(roleMeanings).map((role) => element("span", "key role-" + role, role.replace("-", " "))),
    element("div", "faint", "Choose a slot to learn what it is for."));
  fill(lesson,
    element("div", "", element("b", "role role-" + slot.role, [slot.role.replace("-", " "), slot.name].filter(Boolean).join(" ")),
      element("span", "faint mono", " " + [textAt(slot.type), `${sizeText(slot.size)} at ${hex(slot.address)}`].filter(Boolean).join(", "))),
    roleMeanings[slot.role], slot.overwritten && element("span", "alarm", " An overflow has written over it."),
    slot.overflowed && element("span", "alarm", " A write began in it, and ran past its end into the slots above."));
}

function drawStack() {
  const frame = selectedFrame(), owner = frame && ownerOf(frame);
  /** @param {Frame} other */
  const boxOf = (other) => {
    if (other !== owner && isFolded(other)) return other.fold?.start === other.place && element("div", "box folded faint", `${rangeOf(other.fold)} library frames`);
    if (other.contents?.slots) return frameBox(other, other === owner);
    if (other.tags?.includes("inlined")) return false;
    return element("div", other === owner ? "box folded faint selected" : "box folded faint", `#${other.number} `, callLabel(other.call),
      other.tags?.includes("tail call") ? " left no frame" : " is not drawn");
  };
  stackRoving.redraw(() => fill(stackColumn, element("p", "end faint", "high addresses: the oldest calls"),
    ...selection.frames.flatMap((other) => [!isFolded(other) && aside(other.before), boxOf(other), aside(other.after)]).reverse(),
    element("p", "end faint", "↓ the stack grows down, to low addresses")));
  drawLesson(owner);
}
