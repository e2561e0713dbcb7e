// What the page's words mean.

/** @type {Record<string, string | undefined>} */
const kindMeanings = {
  "null-dereference": "It used an address at or just above zero, where nothing is ever mapped. Look for where the pointer should have been set, or checked.",
  "bad-access": "It used an address that it has no right to read or write. The usual reasons are a pointer to what has been freed, one that was never set, and an index past the end.",
  "bad-jump": "It tried to run what is not code. The address came from a function pointer, a virtual table or a return address.",
  "stack-overflow": "The thread used up its stack, through a recursion that does not end or a very large local.",
  "stack-smash": "A write went over what functions keep on the stack in order to return. The crash comes later than the write, when that is next used.",
  "assertion": "The program checked something that must be true, found it false, and stopped itself.",
  "uncaught-exception": "A C++ exception found no handler that was allowed to catch it, so the runtime ended the program.",
  "heap-corruption": "The allocator found its records damaged. The write or free that damaged them may have come much earlier, anywhere in the program.",
  "abort": "The program or one of its libraries chose to stop, as Rust does on a panic that is not to unwind. The callers of abort show which.",
  "panic": "Rust code met an error that it does not handle, and the panic came out of main.",
  "arithmetic": "An instruction had no result to give, as in an integer division by zero.",
  "illegal-instruction": "The CPU refused an instruction. Compilers plant one where the program must never get to, and it may also be of a newer CPU.",
  "breakpoint": "It ran a trap instruction with no debugger there to catch it.",
  "timeout": "It ran for longer than it was given. The stacks show where each thread then stood.",
  "deadlock": "Each thread in the cycle waits for something that the next one holds, so none can ever go on. Taking the locks in one order everywhere prevents it.",
};

/** @type {Record<string, string | undefined>} */
const tagMeanings = {
  "inlined": "The compiler copied this function into its caller, so it has no frame of its own on the stack.",
  "tail call": "It ended by jumping to the next function, and so left no frame. The call sites prove that it ran.",
  "recovered": "It was found past a damaged or unknown part of the stack. Its return address survived, in a verified chain of callers.",
  "inferred": "The return address that led here is gone, but the call sites prove that this function was running.",
  "scan": "It was found by searching the stack, and nothing could verify it.",
};

/** What may stand in place of a value. @type {Record<string, string>} */
const absenceMeanings = {
  "<optimized out>": "Its value is in no known place at this point: the compiler dropped it, the function has yet to store it, or the dump lacks its register.",
  "<overwritten>": "A buffer overflow wrote over it.",
  "<unreadable>": "Its memory is not mapped, or not in the dump.",
  "<synthetic pointer>": "The pointer itself was optimized away.",
  "<invalid or not yet constructed>": "Its fields make no sense, or the function has not got past its declaration.",
  "<corrupt>": "The container's links go astray here.",
  "<cycle>": "It points back to an object that is already being shown.",
  "<incomplete type>": "No debug info defines the type.",
  "<thread-local>": "The dump does not show where this thread's own storage is.",
  "<environment>": "It points into the environment, which is never shown, as it may hold secrets.",
};

const declarationNotes = {
  below: ["declared further on", "The function has not reached its declaration, so this may only be what was left in its place."],
  here: ["declared on this line", "It may not have been set yet."],
};

/** @type {Record<string, string | undefined>} */
const roleMeanings = {
  "argument": "A value that the caller passed: put here by the caller, or copied here from a register by this function.",
  "return-address": "Where the caller goes on when this function returns. The call instruction saved it.",
  "saved-register": "A register that the caller expects back unchanged. The prologue saved it here, and the epilogue restores it.",
  "local": "A variable of this function. It lives until the function returns.",
  "canary": "A secret that the stack protector checks before returning. An overflow must cross it to reach the return address.",
  "padding": "Unused bytes that keep the next slot aligned.",
  "unknown": "Nothing names this: a temporary, room for alignment, or what an earlier call left behind.",
};

/** @param {string} word @param {string} [meaning] shows on hovering */
function tag(word, meaning = tagMeanings[word]) {
  const made = element("span", "tag " + word.split(" ")[0], word);
  if (meaning) made.title = meaning;
  return made;
}

/** @param {Child} term @param {string | undefined} meaning */
const definition = (term, meaning) => element("p", "definition", term, " ", meaning);
