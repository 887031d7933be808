"""Prints whom openstacksdk logs in as, with the files of the current folder."""

import openstack

connection = openstack.connect(cloud="work")
print(connection.current_project_id, connection.current_user_id, connection.config.get_region_name())
