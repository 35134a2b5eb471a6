//! The pages, as functions of the views and the time. The templates escape all text.

mod days;
mod frame;
mod free;
mod lending;
mod pool;
mod pools;
mod query;
mod queue;
mod reservations;
mod shapes;
mod words;

pub use self::{
    frame::{Frame, Page},
    free::free,
    lending::LendingPage,
    pool::PoolPage,
    pools::pools,
    query::Query,
    queue::queue,
};
