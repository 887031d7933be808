//! The commands that need a cluster. `kinds::` also plans and imports every kind.

mod deletions;
mod everyday;
mod import;
mod moving;
mod plan;
mod terraform;
mod triage;
