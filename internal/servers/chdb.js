// Puts the embedded ClickHouse engine behind as much of the server's HTTP interface as a client of plain SQL needs.
const { Session } = require("chdb");
const http = require("node:http");

const [address, folder] = process.argv.slice(1);
const session = new Session(folder);
const { hostname, port } = new URL(`http://${address}`);

http
  .createServer(async (request, response) => {
    const statement = Buffer.concat(await request.toArray()).toString();
    try {
      response.end(session.query(statement, "CSV"));
    } catch (error) {
      response.writeHead(500).end(error.message);
    }
  })
  .listen(port, hostname);
