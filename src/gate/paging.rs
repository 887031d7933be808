//! Cuts off a listing that does not end, so that no cloud can use up the memory or the account's calls.

use std::collections::HashSet;

use crate::guard::{Problem, Reason, digest};

const MOST_ITEMS: usize = 200_000;
const MOST_PAGES: usize = 5_000;
/// A filtered listing may have empty pages, but not this many in a row.
const MOST_EMPTY_PAGES: usize = 20;

#[derive(Default)]
pub struct Paging {
    cursors: HashSet<String>,
    items: usize,
    empty_pages: usize,
}

impl Paging {
    /// After a page of `items`, allows the next. `cursor` is what the cloud names it by.
    pub fn turn(&mut self, list: &str, items: usize, cursor: &str) -> Result<(), Problem> {
        self.items += items;
        self.empty_pages = if items == 0 { self.empty_pages + 1 } else { 0 };
        let cause = if !self.cursors.insert(digest([cursor])) {
            "a page comes twice".to_owned()
        } else if self.empty_pages >= MOST_EMPTY_PAGES {
            format!("{MOST_EMPTY_PAGES} pages in a row are empty")
        } else if self.cursors.len() >= MOST_PAGES {
            format!("it has more than {MOST_PAGES} pages")
        } else if self.items >= MOST_ITEMS {
            format!("it has more than {MOST_ITEMS} items")
        } else {
            return Ok(());
        };
        let message = format!("{list} does not end: {cause}; check the endpoint, and any proxy before it");
        Err(Problem::new(Reason::CloudUnavailable, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_of_not_ending_is_cut_off() {
        for (items, cycle, pages, cause) in [
            (10, 3, 4, "a page comes twice"),
            (0, usize::MAX, 20, "20 pages in a row are empty"),
            (1, usize::MAX, 5_000, "more than 5000 pages"),
            (1000, usize::MAX, 200, "more than 200000 items"),
        ] {
            let mut paging = Paging::default();
            let turn =
                |page: usize| Some((page, paging.turn("it", items, &(page % cycle).to_string()).err()?));
            let (last, problem) = (1..).find_map(turn).unwrap();
            assert!(last == pages && problem.message.contains(cause), "{last}: {problem:?}");
        }
    }
}
