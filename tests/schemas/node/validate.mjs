// Compiles every schema in strict mode, then judges the [name, value] pairs on stdin.
import { readdirSync, readFileSync } from "node:fs";
import Ajv from "ajv";
import addFormats from "ajv-formats";

const folder = process.argv[2];
const ajv = addFormats(new Ajv({ strict: true }));
const validators = Object.fromEntries(
  readdirSync(folder).map((file) => [
    file.replace(".json", ""),
    ajv.compile(JSON.parse(readFileSync(`${folder}/${file}`, "utf8"))),
  ]),
);
const cases = JSON.parse(readFileSync(0, "utf8"));
console.log(JSON.stringify(cases.map(([name, value]) => validators[name](value))));
