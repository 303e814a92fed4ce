// Command millrace copies and transforms data between databases and files.
package main

import "millrace"

func main() { millrace.Main() }
