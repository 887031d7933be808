# The web tier: the only one that the world can reach.
apiVersion: openstack.settle.dev/v1alpha1
kind: KeyPair
metadata:
  name: shop
spec:
  forProvider:
    # Put your own key here.
    publicKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOHFdd/vlNZnSgMiCdBd2HL0VoakS08WJqVEoRonlKMt
---
apiVersion: openstack.settle.dev/v1alpha1
kind: SecurityGroup
metadata:
  name: web
spec:
  forProvider: {}
---
apiVersion: openstack.settle.dev/v1alpha1
kind: SecurityGroupRule
metadata:
  name: web-https
spec:
  forProvider:
    securityGroupIdRef: {name: web}
    direction: ingress
    protocol: tcp
    portRangeMin: 443
---
apiVersion: openstack.settle.dev/v1alpha1
kind: Instance
metadata:
  name: shop-web
spec:
  forProvider:
    flavorName: small
    imageName: "OPERATING_SYSTEM: Ubuntu 22.04 x86_64 Jammy Jellyfish"
    keyPairRef: {name: shop}
    network:
      - uuidRef: {name: front}
    securityGroupsRefs: [{name: web}]
---
apiVersion: openstack.settle.dev/v1alpha1
kind: FloatingIP
metadata:
  name: shop
spec:
  forProvider:
    pool: public
    instanceIdRef: {name: shop-web}
