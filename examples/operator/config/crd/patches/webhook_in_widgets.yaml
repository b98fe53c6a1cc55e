# The operator adds the CA. The rest is here from the start, so that no Widget is
# ever read without being converted.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.example.com
spec:
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: {namespace: widgets-system, name: widgets-webhook-service, path: /convert}
