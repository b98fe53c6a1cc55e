CONTROLLER_GEN ?= go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.22.0

# Writes the DeepCopy methods, the CRDs, the roles and the webhook configurations from the markers.
.PHONY: generate
generate:
	$(CONTROLLER_GEN) object crd rbac:roleName=manager-role webhook paths=./... output:crd:artifacts:config=config/crd/bases
