apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.check.example.com}
spec:
  group: check.example.com
  scope: Namespaced
  names: {kind: Pool, plural: pools}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema: &schema
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          spec:
            type: object
            default: {}
            x-kubernetes-validations: [{rule: "!has(self.size) || self.size != 13"}]
            properties:
              size: {type: integer, default: 1, maximum: 20}
              tier: {type: string, default: basic}
              members:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string}
                    weight: {type: integer, default: 5}
  - {name: v1beta1, served: false, storage: false, schema: *schema}
