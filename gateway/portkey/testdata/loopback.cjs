// Portkey has no option for its address and would listen on every interface.
const { Server } = require("node:net");
const listen = Server.prototype.listen;
Server.prototype.listen = function (...args) {
  return listen.call(this, { port: args[0], host: "127.0.0.1" }, args.find((arg) => typeof arg === "function"));
};
