// The container's end of a relay. The module relay.py, one folder up, describes the frames.
const clients = new Map();
let newest = 0;
let unread = Buffer.alloc(0);

function frame(number, data = Buffer.alloc(0)) {
  const header = Buffer.alloc(8);
  header.writeUInt32BE(number, 0);
  header.writeUInt32BE(data.length, 4);
  process.stdout.write(Buffer.concat([header, data]));
}

const server = require("net").createServer((client) => {
  const number = ++newest;
  clients.set(number, client.setNoDelay());
  frame(number);
  client.on("data", (data) => frame(number, data));
  client.on("error", () => client.destroy());
  client.on("close", () => {
    clients.delete(number);
    frame(number);
  });
});
server.listen(Number(process.argv[1]), "127.0.0.1", () => frame(server.address().port));

process.stdin.on("end", () => process.exit());
process.stdin.on("data", (more) => {
  unread = Buffer.concat([unread, more]);
  while (unread.length >= 8 && unread.length >= 8 + unread.readUInt32BE(4)) {
    const number = unread.readUInt32BE(0);
    const data = unread.subarray(8, 8 + unread.readUInt32BE(4));
    unread = unread.subarray(8 + data.length);
    if (!number) process.exit();
    const client = clients.get(number);
    if (client && data.length) client.write(data);
    else if (client) client.end();
  }
});
