# The application tier: it hears only the web tier, and its servers avoid each other.
apiVersion: openstack.settle.dev/v1alpha1
kind: SecurityGroup
metadata:
  name: app
spec:
  forProvider: {}
---
apiVersion: openstack.settle.dev/v1alpha1
kind: SecurityGroupRule
metadata:
  name: app-from-web
spec:
  forProvider:
    securityGroupIdRef: {name: app}
    direction: ingress
    protocol: tcp
    portRangeMin: 8080
    remoteGroupIdRef: {name: web}
---
apiVersion: openstack.settle.dev/v1alpha1
kind: ServerGroup
metadata:
  name: app
spec:
  forProvider:
    policies: [soft-anti-affinity]
---
apiVersion: openstack.settle.dev/v1alpha1
kind: Instance
metadata:
  name: shop-app
spec:
  forProvider:
    flavorName: small
    imageName: "OPERATING_SYSTEM: Ubuntu 22.04 x86_64 Jammy Jellyfish"
    keyPairRef: {name: shop}
    network:
      - uuidRef: {name: back}
    securityGroupsRefs: [{name: app}]
    schedulerHints:
      - groupRef: {name: app}
