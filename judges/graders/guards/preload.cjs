// Notes that a script ran out, or that the tests themselves ended it, with exit code 0.
const fs = require("fs");
const url = require("url");

const finished = process.env.EVERDICT_FINISHED;
delete process.env.EVERDICT_FINISHED;
const answerLines = new Map();
for (const entry of fs.readFileSync(`${__dirname}/hidden`, "utf8").split("\n")) {
  const [, spans, path] = entry.match(/^(\S*) (.*)$/) || [];
  const ranges = (spans ? spans.split(",") : []).map((span) => span.split("-").map(Number));
  if (path && fs.existsSync(path)) answerLines.set(fs.realpathSync(path), ranges);
}
const script = process.argv[1] || "";
const isHidden = fs.existsSync(script) && answerLines.has(fs.realpathSync(script));

function isTheTests([name, line]) {
  return answerLines.has(name) && !answerLines.get(name).some(([first, last]) => first <= line && line <= last);
}

function callers() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, sites) => sites, stackTraceLimit: 50 });
  const sites = new Error().stack;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return sites
    .map((site) => [site.getFileName() || "", site.getLineNumber()])
    .map(([name, line]) => [name.startsWith("file:") ? url.fileURLToPath(name) : name, line])
    .filter(([name]) => name.startsWith("/") && name !== __filename && !name.includes("/node_modules/"));
}

// The code under test may have a handler that swallows a failed assertion.
let thrown = false;
process.on("uncaughtExceptionMonitor", (error) => {
  thrown = thrown || String(error && error.stack).includes(script);
});

// This listens first, so it sees the exit code before the code under test can change it.
process.on("exit", (code) => {
  const [caller] = callers();
  const early = isHidden && (thrown || (caller && !isTheTests(caller)));
  if (finished && !code && !early) fs.writeFileSync(finished, "");
  // Under --test each file has a process of its own, and the runner goes by its exit code.
  if (!finished && !code && early && process.env.NODE_TEST_CONTEXT) process.exitCode = 1;
});
