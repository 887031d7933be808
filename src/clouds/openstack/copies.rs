//! What the snapshot of a server and the backup of a volume share, when they come before a loss of data.

/// Glance and Cinder take 255 characters.
const LONGEST_STEM: usize = 200;

/// The time tells the tries apart, so that one whose answer was lost can be found.
pub fn copy_name(of: &str) -> String {
    let stem = String::from_iter(of.trim().chars().take(LONGEST_STEM));
    format!("{stem}-before-destroy-{}", crate::clock::now().strftime("%Y%m%d-%H%M%S"))
}
