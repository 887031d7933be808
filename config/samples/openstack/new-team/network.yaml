# A network of the platform's, which the team may use and cannot change.
apiVersion: openstack.settle.dev/v1alpha1
kind: Network
metadata:
  name: blue
spec:
  forProvider: {}
---
apiVersion: openstack.settle.dev/v1alpha1
kind: Subnet
metadata:
  name: blue
spec:
  forProvider:
    networkIdRef: {name: blue}
    cidr: 10.40.0.0/24
---
apiVersion: openstack.settle.dev/v1alpha1
kind: RBACPolicy
metadata:
  name: blue
spec:
  forProvider:
    networkIdRef: {name: blue}
    targetProjectIdRef: {name: blue}
