# The database tier: its address and its disks outlive the server, and it can start no connection.
apiVersion: openstack.settle.dev/v1alpha1
kind: SecurityGroup
metadata:
  name: db
spec:
  forProvider:
    deleteDefaultRules: true
---
apiVersion: openstack.settle.dev/v1alpha1
kind: SecurityGroupRule
metadata:
  name: db-from-app
spec:
  forProvider:
    securityGroupIdRef: {name: db}
    direction: ingress
    protocol: tcp
    portRangeMin: 5432
    remoteGroupIdRef: {name: app}
---
apiVersion: openstack.settle.dev/v1alpha1
kind: Port
metadata:
  name: db
spec:
  forProvider:
    networkIdRef: {name: back}
    fixedIp:
      - {subnetIdRef: {name: back}, ipAddress: 10.20.2.20}
    securityGroupIdsRefs: [{name: db}]
---
apiVersion: openstack.settle.dev/v1alpha1
kind: Volume
metadata:
  name: db-root
spec:
  forProvider:
    size: 10
    imageName: "OPERATING_SYSTEM: Ubuntu 22.04 x86_64 Jammy Jellyfish"
---
apiVersion: openstack.settle.dev/v1alpha1
kind: Volume
metadata:
  name: db-data
spec:
  forProvider:
    size: 20
---
apiVersion: openstack.settle.dev/v1alpha1
kind: Instance
metadata:
  name: shop-db
spec:
  forProvider:
    flavorName: small
    keyPairRef: {name: shop}
    blockDevice:
      - {sourceType: volume, uuidRef: {name: db-root}}
    network:
      - portRef: {name: db}
---
apiVersion: openstack.settle.dev/v1alpha1
kind: VolumeAttach
metadata:
  name: db-data
spec:
  forProvider:
    instanceIdRef: {name: shop-db}
    volumeIdRef: {name: db-data}
