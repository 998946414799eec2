// Runs a Rust test program built for wasm32-unknown-unknown. A failed test traps, and the trace names it.
import { readFile } from "node:fs/promises";

Error.stackTraceLimit = 40;
const { instance } = await WebAssembly.instantiate(await readFile(process.argv[2]));
process.exit(instance.exports.main(0, 0));
