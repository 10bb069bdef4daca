// Makes a process fail if the code under test ends it with 0 in the middle of the tests.
// A process that runs no tests, such as the agent's program, ends as it likes.
const fs = require("fs");
const url = require("url");

const TEST_NAME = /(^|\/|[._-])(test|spec)s?\.[cm]?[jt]sx?$/;
const answerLines = new Map();
for (const entry of fs.readFileSync(`${__dirname}/hidden`, "utf8").split("\n")) {
  const [, spans, path] = entry.match(/^(\S*) (.*)$/) || [];
  const ranges = (spans ? spans.split(",") : []).map((span) => span.split("-").map(Number));
  if (path && fs.existsSync(path)) answerLines.set(fs.realpathSync(path), ranges);
}

// The scripts that npm starts may replace NODE_OPTIONS, so they too must find node through restore.sh.
const shim = `${__dirname}/bin-node:`;
if (process.env.PATH && !process.env.PATH.includes(shim)) process.env.PATH = shim + process.env.PATH;

const holdsTests = (name) => answerLines.has(name) || (TEST_NAME.test(name) && !name.includes("/node_modules/"));
const isAnswer = (name, line) => (answerLines.get(name) || []).some(([first, last]) => first <= line && line <= last);

function mainScript() {
  try {
    return process._eval === undefined ? require.resolve(process.argv[1]) : "";
  } catch (error) {
    return "";
  }
}
const script = mainScript();

// Tests may well expect a process that they start to fail.
const runsTests = holdsTests(script) || /\/node_modules\/(jest|mocha|vitest)\//.test(script);
const notesResult = runsTests && !process.env.EVERDICT_IN_TESTS;
if (runsTests) process.env.EVERDICT_IN_TESTS = "1";
const commandLine = JSON.stringify([process.cwd(), process.argv]);

// A script may drop the exit code, so guard.sh reads this. The last run of a command counts, as after a retry.
function noteResult(failed) {
  if (!notesResult) return;
  const hash = [...commandLine].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) >>> 0, 0);
  const path = `${__dirname}/failed.${hash}`;
  try {
    if (failed) fs.writeFileSync(path, "");
    else fs.unlinkSync(path);
  } catch (error) {
    // There was no earlier failure, or the tests run as a user who cannot write here.
  }
}

// These are the files and lines on the stack that are not a library's, from the innermost.
function callers() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, sites) => sites, stackTraceLimit: 200 });
  const sites = new Error().stack;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return sites
    .map((site) => [site.getFileName() || "", site.getLineNumber()])
    .map(([name, line]) => [name.startsWith("file:") ? url.fileURLToPath(name) : name, line])
    .filter(([name]) => name.startsWith("/") && name !== __filename && !name.includes("/node_modules/"))
    .filter(([name]) => !/\/\[(eval\d*|stdin)\]$/.test(name));
}

function isTesting(stack) {
  // Jest keeps its globals in a context of their own.
  const hasTestGlobals = typeof global.describe === "function" || script.includes("/node_modules/jest");
  const isRunner = script.includes("/node_modules/") && hasTestGlobals;
  const isInlineTest = /\b(assert|throw|exit)\b/.test(process._eval || "");
  return holdsTests(script) || isRunner || isInlineTest || stack.some(([name]) => holdsTests(name));
}

// The code under test may have a handler that swallows a failed assertion.
let failure = 0;
process.on("uncaughtExceptionMonitor", (error) => {
  if (holdsTests(script) && String(error && error.stack).includes(script)) failure = 1;
});

function check(code) {
  const stack = callers();
  if (failure || !isTesting(stack)) return;
  const [name, line] = stack[0] || [];
  failure = code;
  if (!code && name && (!holdsTests(name) || isAnswer(name, line))) {
    fs.writeSync(2, `everdict: ${name} ended the process at line ${line}, before the tests were over.\n`);
    failure = 1;
  }
}

// These surround the exit handlers, which could otherwise turn a failure into a success.
const { emit, reallyExit } = process;
process.emit = function (event, code) {
  if (event === "exit") check(code);
  const result = emit.apply(this, arguments);
  if (event === "exit" && failure && !process.exitCode) process.exitCode = failure;
  if (event === "exit") noteResult(Number(process.exitCode));
  return result;
};
process.reallyExit = function (code) {
  check(code);
  noteResult(code || failure);
  return reallyExit.call(this, code || failure);
};
