# The peer: the Terraform provider that Crossplane's OpenStack provider wraps.

terraform {
  required_providers {
    openstack = { source = "registry.terraform.io/hashicorp/openstack" }
  }
}

provider "openstack" { cloud = "lab" }

variable "servers" {}
variable "flavor_id" {}
variable "image_id" {}

resource "openstack_compute_instance_v2" "server" {
  count     = var.servers
  name      = "peer-${count.index}"
  flavor_id = var.flavor_id
  image_id  = var.image_id
  tags      = ["instance"]

  network { name = "private" }
}
