# A project for the team "blue", and a login to it. The ProviderConfig `default` must be an administrator's.
apiVersion: openstack.settle.dev/v1alpha1
kind: Project
metadata:
  name: blue
spec:
  forProvider:
    description: The blue team
---
apiVersion: openstack.settle.dev/v1alpha1
kind: ProjectQuota
metadata:
  name: blue
spec:
  forProvider:
    projectIdRef: {name: blue}
    compute: {instances: 10, cores: 40, ram: 81920}
    network: {router: 1, floatingip: 2}
    volume: {volumes: 20, gigabytes: 500}
---
apiVersion: openstack.settle.dev/v1alpha1
kind: User
metadata:
  name: blue
spec:
  forProvider:
    defaultProjectIdRef: {name: blue}
---
apiVersion: openstack.settle.dev/v1alpha1
kind: RoleAssignment
metadata:
  name: blue
spec:
  forProvider:
    role: member
    userIdRef: {name: blue}
    projectIdRef: {name: blue}
---
# settle writes its clouds.yaml to the Secret blue-credentials.
apiVersion: openstack.settle.dev/v1alpha1
kind: ApplicationCredential
metadata:
  name: blue
spec:
  forProvider:
    userIdRef: {name: blue}
