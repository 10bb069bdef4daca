// Notes that a script ran out, or that the tests themselves ended it, with exit code 0.
const fs = require("fs");
const url = require("url");

const finished = process.env.EVERDICT_FINISHED;
delete process.env.EVERDICT_FINISHED;
const answerEnds = new Map();
for (const entry of fs.readFileSync(`${__dirname}/hidden`, "utf8").split("\n")) {
  const [, line, path] = entry.match(/^(\d+) (.*)$/);
  if (fs.existsSync(path)) answerEnds.set(fs.realpathSync(path), Number(line));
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

// This listens first, so it sees the exit code before the code under test can change it.
process.on("exit", (code) => {
  const [caller] = callers();
  if (finished && !code && (!caller || caller[1] > answerEnds.get(caller[0]))) fs.writeFileSync(finished, "");
});
