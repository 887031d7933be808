# Two networks behind one router.
apiVersion: openstack.settle.dev/v1alpha1
kind: Network
metadata:
  name: front
spec:
  forProvider: {}
---
apiVersion: openstack.settle.dev/v1alpha1
kind: Subnet
metadata:
  name: front
spec:
  forProvider:
    networkIdRef: {name: front}
    cidr: 10.20.1.0/24
    dnsNameservers: [192.0.2.53, 192.0.2.54]
---
apiVersion: openstack.settle.dev/v1alpha1
kind: Network
metadata:
  name: back
spec:
  forProvider:
    tags: [shop]
---
apiVersion: openstack.settle.dev/v1alpha1
kind: Subnet
metadata:
  name: back
spec:
  forProvider:
    networkIdRef: {name: back}
    cidr: 10.20.2.0/24
    allocationPool:
      - {start: 10.20.2.100, end: 10.20.2.199}
---
apiVersion: openstack.settle.dev/v1alpha1
kind: Router
metadata:
  name: shop
spec:
  forProvider:
    externalNetworkName: public
    routes:
      - {destinationCidr: 10.99.0.0/16, nextHop: 10.20.2.9} # the office, through a VPN gateway
---
apiVersion: openstack.settle.dev/v1alpha1
kind: RouterInterface
metadata:
  name: front
spec:
  forProvider:
    routerIdRef: {name: shop}
    subnetIdRef: {name: front}
---
apiVersion: openstack.settle.dev/v1alpha1
kind: RouterInterface
metadata:
  name: back
spec:
  forProvider:
    routerIdRef: {name: shop}
    subnetIdRef: {name: back}
