package workload

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
)

// isCreatedByController reports whether one of Kubernetes' own workload controllers
// makes the object, from a template that is stored. It goes by the requester, since
// anyone can write an owner reference.
func isCreatedByController(r *admissionv1.AdmissionRequest) bool {
	accounts := controllersThatCreate(r.Resource.Resource)
	if r.Operation != admissionv1.Create || accounts == nil {
		return false
	}
	// Without --use-service-account-credentials, all controllers are this one user.
	if r.UserInfo.Username == "system:kube-controller-manager" {
		return true
	}
	account, ok := strings.CutPrefix(r.UserInfo.Username, "system:serviceaccount:kube-system:")
	return ok && slices.Contains(accounts, account)
}

// controllersThatCreate returns the names of their ServiceAccounts.
func controllersThatCreate(resource string) []string {
	switch resource {
	case "pods":
		return []string{
			"replicaset-controller",
			"replication-controller",
			"statefulset-controller",
			"daemon-set-controller",
			"job-controller",
		}
	case "replicasets":
		return []string{"deployment-controller"}
	case "jobs":
		return []string{"cronjob-controller"}
	default:
		return nil
	}
}
