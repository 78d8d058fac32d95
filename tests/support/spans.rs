//! Collects the library's `tracing` spans.

use std::sync::{Arc, Mutex};

use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

struct Spans(Arc<Mutex<Vec<String>>>);

impl Subscriber for Spans {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == "ka"
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        self.0.lock().unwrap().push(format!("{} {}", span.metadata().name(), span.values()));
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

/// The name and the fields of each span that `work` opens on this thread.
pub fn spans_of<R>(work: impl FnOnce() -> ka::Result<R>) -> ka::Result<Vec<String>> {
    let spans = Arc::default();
    tracing::subscriber::with_default(Spans(Arc::clone(&spans)), work)?;
    Ok(spans.lock().unwrap().clone())
}

/// How many kernels `work` lowers, and how many variants it compiles.
pub fn compilations<R>(work: impl FnOnce() -> ka::Result<R>) -> ka::Result<[usize; 2]> {
    let spans = spans_of(work)?;
    Ok(["lower ", "compile "].map(|name| spans.iter().filter(|span| span.starts_with(name)).count()))
}
