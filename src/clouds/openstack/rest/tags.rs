//! Tags that are set all at once, with the one that holds the owner mark.

use super::*;

pub const TAGS: Field = Field::new("tags", Mending::Entries(&TAG_LIST));

pub const TAG_LIST: SharedList = SharedList {
    name: "Tags",
    field: "tags",
    verb: "SetTags",
    is_set_by_create: true,
    entry: |tag| tag.as_str().map(str::to_owned),
    set_all: |it, tags| {
        it.update(without_nulls(json!({"tags": marked_tags(&tags.into(), it.mark.as_ref())})))
    },
    set_one: |_, _, _| None,
};
