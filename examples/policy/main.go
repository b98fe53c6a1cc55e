// Policy is the program around package rules. Try it with no cluster:
//
//	go run ./examples/policy check examples/policy/testdata
package main

import (
	"github.com/hookmux/hookmux/examples/policy/rules"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cli"
	"github.com/hookmux/hookmux/webhooks/standalone"
)

// stage is a constant, so that moving on is a release like any other.
const stage = "enforce"

func main() {
	wh := webhooks.NewWebHook(nil)
	rules.Register(wh, rules.Stages[stage])
	cli.Main(wh, standalone.Options{Name: "policy", Namespace: rules.Namespace}, standalone.Workload{})
}
