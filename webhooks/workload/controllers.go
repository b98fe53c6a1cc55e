package workload

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
)

// A controller is one of Kubernetes' own that makes Pods.
type controller struct {
	account string // in kube-system
	// apiVersion and kind are those of its Pods' owner.
	apiVersion, kind string
}

var (
	replicaSetController  = controller{"replicaset-controller", "apps/v1", "ReplicaSet"}
	replicationController = controller{"replication-controller", "v1", "ReplicationController"}
	statefulSetController = controller{"statefulset-controller", "apps/v1", "StatefulSet"}
	daemonSetController   = controller{"daemon-set-controller", "apps/v1", "DaemonSet"}
	jobController         = controller{"job-controller", "batch/v1", "Job"}
)

const accountPrefix = "system:serviceaccount:kube-system:"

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
	account, ok := strings.CutPrefix(r.UserInfo.Username, accountPrefix)
	return ok && slices.Contains(accounts, account)
}

// controllersThatCreate returns the names of their ServiceAccounts.
func controllersThatCreate(resource string) []string {
	switch resource {
	case "pods":
		return []string{
			replicaSetController.account,
			replicationController.account,
			statefulSetController.account,
			daemonSetController.account,
			jobController.account,
		}
	case "replicasets":
		return []string{"deployment-controller"}
	case "jobs":
		return []string{"cronjob-controller"}
	default:
		return nil
	}
}
