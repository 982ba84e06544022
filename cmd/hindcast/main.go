// Hindcast replays an LLM gateway's logs under other routing policies and
// recommends a better one. Run "hindcast --help" for its commands.
package main

import "github.com/hindcast/hindcast/cmd"

func main() { cmd.Main() }
