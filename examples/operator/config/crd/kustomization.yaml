resources:
  - bases/example.com_gadgets.yaml
  - bases/example.com_widgets.yaml
patches:
  - path: patches/webhook_in_widgets.yaml
