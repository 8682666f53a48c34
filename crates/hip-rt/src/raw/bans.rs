//! What an open capture forbids. Each ban invalidates the captures that cause it.
//!
//! Where the vendors differ the rules are NVIDIA's, which refuses more: a program that passes here
//! should run on both.

use super::{Core, State, capture::Capture, per_thread, stream::Role};
use crate::{
    base::{CaptureMode, Id, thread},
    error::{Error, Result, ensure, error},
};

fn forbidden(call: &str) -> Error {
    error!(
        StreamCaptureUnsupported,
        "{call} is not allowed during a capture, and has invalidated it"
    )
}

impl State {
    /// Whether a capture has neither ended nor been invalidated.
    pub(super) fn is_active(&self, capture: Id) -> bool {
        self.captures.get(&capture).is_some_and(|capture| capture.valid)
    }

    pub(super) fn invalidate(&mut self, capture: Id) {
        self.captures.entry(capture).and_modify(|capture| capture.valid = false);
    }

    fn refuse_where(&mut self, call: &str, objects: impl Fn(&Capture) -> bool) -> Result<()> {
        let objecting = self.captures.values_mut().filter(|capture| objects(capture));
        match objecting.map(|capture| capture.valid = false).count() {
            0 => Ok(()),
            _ => Err(forbidden(call)),
        }
    }

    pub(super) fn refuse_during_any_capture(&mut self, call: &str) -> Result<()> {
        self.refuse_where(call, |_| true)
    }

    /// Refuses a call that may wait for the device, as the modes of the thread and captures say.
    pub(crate) fn refuse_by_mode(&mut self, core: &Core, call: &str) -> Result<()> {
        if self.captures.is_empty() {
            return Ok(());
        }
        let (caller, mode) = (thread::id(), per_thread::with(core, |thread| thread.mode));
        self.refuse_where(call, |capture| match (mode, capture.mode) {
            (CaptureMode::Relaxed, _) | (_, CaptureMode::Relaxed) => false,
            (CaptureMode::Global, CaptureMode::Global) => true,
            _ => capture.thread == caller,
        })
    }

    /// Refuses a call on a member always, and on any other stream by mode.
    pub(super) fn refuse_on_stream(&mut self, core: &Core, stream: Id, call: &str) -> Result<()> {
        match self.member(stream).map(|member| member.capture) {
            Some(capture) => {
                self.invalidate(capture);
                Err(forbidden(call))
            }
            None => self.refuse_by_mode(core, call),
        }
    }

    /// The captures that work on `stream` would implicitly have to wait for.
    pub(super) fn implicit_captures(&self, stream: Id) -> Vec<Id> {
        let stream = &self.streams[&stream];
        let blocking =
            if stream.role == Role::Null { &self.devices[stream.device].blocking[..] } else { &[] };
        blocking.iter().filter_map(|id| Some(self.member(*id)?.capture)).collect()
    }

    /// Refuses to use the null stream while a blocking stream captures.
    pub(super) fn refuse_implicit(&mut self, stream: Id) -> Result<()> {
        let captures = self.implicit_captures(stream);
        for &capture in &captures {
            self.invalidate(capture);
        }
        ensure!(
            captures.is_empty(),
            StreamCaptureImplicit,
            "the null stream cannot be used while a blocking stream captures"
        );
        Ok(())
    }
}
