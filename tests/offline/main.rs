//! Tests that need no cluster.

mod generated;
