//! One call on one rank: its stages, and the rounds of messages between them.
//!
//! A rank that has failed goes on sending and receiving, from spare memory, so that no other waits
//! for it. Each round ends with a token for each peer, which is 0 if the sender has failed.

use std::collections::BTreeSet;

use fftsmith::__private::{Route, queue_copy};
use fftsmith_partition::{Message, Schedule};

use crate::exchange::CHUNK;
use crate::loaded::Loaded;
use crate::{Error, Exchange, Transfer};

pub(crate) struct Call<'a> {
    pub(crate) exchange: &'a mut dyn Exchange,
    pub(crate) schedule: &'a Schedule,
    pub(crate) loaded: &'a Loaded,
    /// The addresses of the inputs and of the outputs, unless the call has failed from the start.
    pub(crate) arrays: [&'a [usize]; 2],
    /// A hash of the scalars, which is never 0.
    pub(crate) token: u64,
    pub(crate) outcome: Result<(), Error>,
}

impl Call<'_> {
    /// Does some work, unless the call has failed.
    fn attempt<T>(&mut self, work: impl FnOnce(&Self) -> Result<T, fftsmith::Error>) -> Option<T> {
        self.outcome.as_ref().ok()?;
        work(self).map_err(|error| self.outcome = Err(error.into())).ok()
    }

    /// # Safety
    ///
    /// The arrays are the device's, have the sizes of the boxes, and outputs overlap nothing.
    pub(crate) unsafe fn run(mut self) -> Result<(), Error> {
        let Self { schedule, loaded, arrays, .. } = self;
        // SAFETY: the caller vouches for the arrays.
        unsafe {
            for number in 0..schedule.rounds.len() {
                self.attempt(|_| {
                    loaded
                        .stage(schedule, number, arrays)
                        .and_then(|()| loaded.pack(schedule, number, true, arrays))
                });
                self.round(number).map_err(Error::Exchange)?;
                self.attempt(|_| loaded.pack(schedule, number, false, arrays));
            }
            self.attempt(|_| loaded.stage(schedule, schedule.rounds.len(), arrays));
        }
        // Even after a failure, no work may be left on the caller's arrays.
        let ended = loaded.stream.synchronize();
        self.outcome.and(ended.map_err(Error::from))
    }

    /// Queues the copies between one piece of each message and its place on the host.
    unsafe fn stage_through(
        &self,
        route: Route,
        messages: &[(&Message, Transfer)],
        number: usize,
    ) -> Result<(), fftsmith::Error> {
        let pieces = messages.iter().filter(|it| it.1.is_send == (route == Route::ToHost));
        for (message, piece) in
            pieces.filter_map(|(message, transfer)| Some((message, transfer.chunk(number)?)))
        {
            let (device, host) = (
                self.loaded.address(self.arrays, message.place) + number * CHUNK,
                piece.address.addr(),
            );
            let (to, from) = if piece.is_send { (host, device) } else { (device, host) };
            // SAFETY: the caller vouches for the arrays, and the host's memory has room for the round.
            unsafe { queue_copy(&self.loaded.stream, route, to, from, piece.bytes)? };
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`run`](Self::run).
    unsafe fn round(&mut self, number: usize) -> Result<(), String> {
        let Self { schedule, loaded, arrays, .. } = *self;
        let (round, rank) = (&schedule.rounds[number], schedule.rank);
        let all = round
            .receives
            .iter()
            .map(|it| (it, false))
            .chain(round.sends.iter().map(|it| (it, true)));
        let remote = all.filter(|it| it.0.peer != rank);
        let chunks = remote.clone().map(|it| it.0.bytes.div_ceil(CHUNK)).max().unwrap_or(0);
        let is_staged = loaded.pinned.is_some();
        if !is_staged {
            self.attempt(|_| loaded.stream.synchronize());
        }

        let needs_spare = self.outcome.is_err() && !is_staged;
        let mut spare =
            vec![0_u8; if needs_spare { remote.clone().map(|it| it.0.bytes).sum() } else { 0 }];
        let mut host = loaded
            .pinned
            .as_ref()
            .map(|it| it.address())
            .or(needs_spare.then(|| spare.as_mut_ptr().expose_provenance()));
        let messages = Vec::from_iter(remote.map(|(message, is_send)| {
            let address = host.unwrap_or_else(|| loaded.address(arrays, message.place));
            host = host.map(|it| it + message.bytes);
            (message, Transfer::new(message.peer, is_send, address, message.bytes))
        }));
        let peers = BTreeSet::from_iter(messages.iter().map(|it| (it.1.is_send, it.1.peer)));
        let mut tokens = vec![0_u64; peers.len()];

        // SAFETY: the caller vouches for the arrays. All memory lives until its batch has been waited for.
        unsafe {
            // Each piece is sent while the next comes from the device, and the one before goes to it.
            let download = |it: &Self, at| {
                it.stage_through(Route::ToHost, &messages, at).and_then(|()| loaded.stream.record())
            };
            let events = Vec::from_iter(
                (0..chunks)
                    .map(|at| is_staged.then(|| self.attempt(|it| download(it, at))).flatten()),
            );
            let mut ended = 0;
            let mut finish = |call: &mut Self, count: usize| {
                for at in std::mem::replace(&mut ended, count)..count {
                    call.exchange.wait()?;
                    call.attempt(|it| {
                        if is_staged {
                            it.stage_through(Route::ToDevice, &messages, at)
                        } else {
                            Ok(())
                        }
                    });
                }
                Ok::<_, String>(())
            };
            for (at, event) in events.iter().enumerate() {
                self.attempt(|_| event.as_ref().map_or(Ok(()), |it| it.synchronize()));
                self.exchange
                    .start(&Vec::from_iter(messages.iter().filter_map(|it| it.1.chunk(at))))?;
                finish(self, if is_staged { at } else { 0 })?;
            }
            tokens.fill(if self.outcome.is_ok() { self.token } else { 0 });
            let start = tokens.as_mut_ptr().expose_provenance();
            self.exchange.start(&Vec::from_iter(
                peers
                    .iter()
                    .zip((start..).step_by(8))
                    .map(|(&(is_send, peer), address)| Transfer::new(peer, is_send, address, 8)),
            ))?;

            let own =
                [&round.receives, &round.sends].map(|it| it.iter().filter(|it| it.peer == rank));
            for (to, from) in own[0].clone().zip(own[1].clone()) {
                let address = |it: &Message| loaded.address(arrays, it.place);
                self.attempt(|_| {
                    queue_copy(&loaded.stream, Route::Within, address(to), address(from), to.bytes)
                });
            }
            finish(self, chunks)?;
        }
        self.exchange.wait()?;
        let odd = peers.iter().zip(tokens).find(|(peer, token)| !peer.0 && *token != self.token);
        if let (Ok(()), Some((&(_, rank), token))) = (&self.outcome, odd) {
            let message = "its part of the call, or one that it depends on, went wrong".into();
            self.outcome = Err(match token {
                0 => Error::Peer { rank, message, is_bad_input: false },
                _ => Error::Argument(format!(
                    "this rank and rank {rank} pass different values for a scalar"
                )),
            });
        }
        Ok(())
    }
}
