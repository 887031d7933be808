# The team's own config, and its first server. The flavor and the image are those of the cloud that `make dev` starts.
apiVersion: openstack.settle.dev/v1alpha1
kind: ProviderConfig
metadata:
  name: blue
spec:
  credentials:
    secretRef: {name: blue-credentials, key: clouds.yaml}
---
apiVersion: openstack.settle.dev/v1alpha1
kind: Instance
metadata:
  name: blue
spec:
  providerConfigRef: {name: blue}
  forProvider:
    flavorName: small
    imageName: "OPERATING_SYSTEM: Ubuntu 22.04 x86_64 Jammy Jellyfish"
    network:
      - uuidRef: {name: blue}
