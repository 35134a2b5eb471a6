//! The pages, as functions of the views and the time. The templates escape all text.

mod frame;
mod free;
mod lending;
mod pool;
mod pools;
mod query;
mod shapes;
mod words;

pub use self::{
    frame::{Frame, Page},
    free::free,
    lending::lending,
    pool::pool,
    pools::pools,
    query::Query,
};
