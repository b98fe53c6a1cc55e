package cli_test

import (
	"fmt"
	"testing"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/exceptions"
)

func withExceptions() *webhooks.WebHook {
	wh := newWebHook()
	exceptions.Enable(wh, "guard")
	return wh
}

func exception(name, data string) string {
	return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", namespace: guard}, data: {" + data + "}}\n"
}

const forShop = "rules: names, namespaces: shop, reason: ticket 7, until: "

func TestCheckNamesTheExceptionByWhichAnObjectPassed(t *testing.T) {
	existing := exception("except-shop", forShop+"2999-01-01") + exception("except-typo", "rule: names")
	manifests := configMaps("bad, namespace: shop", "good, namespace: shop")
	check := func(args ...string) outcome { return checkWith(t, withExceptions(), existing, manifests, args...) }
	const use = "allowed by except-shop until 2999-01-02T00:00:00Z (ticket 7): metadata.name: Forbidden: pick another"
	const note = `note: the exception except-typo is ignored: the key "rule" is unknown: ` +
		"the keys are rules, paths, namespaces, names, until, reason\n"
	wantEqual(t, check("--fail-on-warnings"), outcome{Stdout: "stdin:2: ConfigMap shop/bad: allowed\n  exception: names: " + use + `

except-shop: 1 let through
2 objects: 2 allowed; 1 passed only by an exception
` + note})
	asJSON := check("-o", "json").want(t, 0, `"excepted":[{"path":"/check","rule":"names","message":"`+use+`","exception":"except-shop"}]`)
	wantEqual(t, asJSON.Stderr, note)
	check("-o", "junit", "--fail-on-warnings").want(t, 0, `failures="0"`, "<system-out>names: "+use)
	results := sarifOf(t, check("-o", "sarif")).Runs[0].Results
	wantEqual(t, fmt.Sprint(len(results), " ", results[0].Level, " ", results[0].Message.Text), "1 note ConfigMap shop/bad: "+use)
}

func TestWhichExceptionsCheckObeys(t *testing.T) {
	check := func(existing string) outcome {
		return checkWith(t, withExceptions(), existing, configMaps("bad, namespace: shop"))
	}
	check(exception("except-a", forShop+"2h")).want(t, 0, "except-a: 1 let through")
	check(exception("except-a, uid: a, creationTimestamp: 2020-01-01T00:00:00Z", forShop+"2h")).want(t, 1, "1 denied\n")
	check(exception("except-a", forShop+"2020-01-01")).want(t, 1, "1 denied\n")
	check(exception("except-a", "paths: /check, namespaces: '*', reason: a, until: 1h")).
		want(t, 0, "exception: /check: allowed by except-a", "1 passed only by an exception")
	// No cluster would store this one.
	check(exception("except-a", forShop+"2h, names: 7")).want(t, 1, "1 denied\nnote: the exception except-a is ignored")

	// Having no exceptions needs no note.
	wantEqual(t, checkWith(t, withExceptions(), noObjects, configMaps("good")), outcome{Stdout: "1 object: 1 allowed\n"})
}

func TestAnObjectThatAnotherRuleDeniesDidNotPassByAnException(t *testing.T) {
	wh := withExceptions()
	webhooks.Validate(wh, onCreate("/check", "configmaps"), webhooks.Named("other", denying))
	checkWith(t, wh, exception("except-a", forShop+"2h"), configMaps("bad, namespace: shop")).
		want(t, 1, "exception: names: allowed by except-a", "\nother: 1 denied\n1 object: 1 denied\n")
}

func TestAuditNamesExceptions(t *testing.T) {
	audit := func(c *fakeCluster) outcome {
		return runWith(withExceptions(), "", "audit", "--context=a", "--kubeconfig", c.kubeconfig(t))
	}
	audit(&fakeCluster{exceptions: `{"metadata":{"namespace":"guard","name":"except-empty"}},
		{"metadata":{"namespace":"guard","name":"except-shop"},"data":{"rules":"*","namespaces":"shop","until":"2999-01-01","reason":"a"}}`}).
		want(t, 0, "ConfigMap shop/bad-0: allowed\n  exception: names: allowed by except-shop", "except-shop: 10 let through\n",
			"; 10 passed only by an exception\nnote: the exception except-empty is ignored: ")
	audit(&fakeCluster{forbidden: "/api/v1/namespaces/guard/configmaps"}).
		want(t, 1, "10 denied", "note: cannot read the exceptions, so every rule is enforced: ", "you may not")
}
