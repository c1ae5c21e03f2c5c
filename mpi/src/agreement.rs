//! What ranks tell each other while they plan, so that all go on or all fail.

use crate::exchange::swap;
use crate::{Error, Exchange};

/// The bytes of a rank's word: its kind, and then text and zeros.
const WORD: usize = 512;

const FINE: u8 = 0;
const BAD_INPUT: u8 = 1;
const FAILED: u8 = 2;

/// Every rank's bytes in the order of the ranks, by Bruck's algorithm. All have as many.
pub(crate) fn gather(exchange: &mut dyn Exchange, own: &[u8]) -> Result<Vec<u8>, Error> {
    let (rank, ranks) = (exchange.rank(), exchange.ranks());
    let (mut all, mut known) = (own.repeat(ranks), 1);
    while known < ranks {
        let (have, rest) = all.split_at_mut(known * own.len());
        let bytes = have.len().min(rest.len());
        swap(
            exchange,
            Some(((rank + ranks - known) % ranks, &have[..bytes])),
            Some(((rank + known) % ranks, &mut rest[..bytes])),
        )?;
        known *= 2;
    }
    all.rotate_right(rank * own.len());
    Ok(all)
}

/// This rank's result and a short text from every rank, unless any has failed.
pub(crate) fn agree<T>(
    exchange: &mut dyn Exchange,
    own: Result<T, Error>,
    text: impl FnOnce(&T) -> String,
) -> Result<(T, Vec<String>), Error> {
    let (kind, text) = match &own {
        Ok(result) => (FINE, text(result)),
        Err(error) => (if error.is_bad_input() { BAD_INPUT } else { FAILED }, error.to_string()),
    };
    let mut word = [&[kind], text.as_bytes()].concat();
    word.resize(WORD, 0);
    let (words, own) = (gather(exchange, &word)?, own?);
    let texts = words.chunks(WORD).enumerate().map(|(rank, word)| {
        let message = String::from_utf8_lossy(&word[1..]).trim_end_matches('\0').to_owned();
        if word[0] == FINE {
            Ok(message)
        } else {
            Err(Error::Peer { rank, message, is_bad_input: word[0] == BAD_INPUT })
        }
    });
    Ok((own, texts.collect::<Result<_, _>>()?))
}

/// This rank's result, unless any has failed.
pub(crate) fn all_fine<T>(exchange: &mut dyn Exchange, own: Result<T, Error>) -> Result<T, Error> {
    agree(exchange, own, |_| String::new()).map(|it| it.0)
}

/// Gives some ranks the bytes of the first of them, down a binary tree. All know the size.
pub(crate) fn broadcast(
    exchange: &mut dyn Exchange,
    members: &[usize],
    bytes: &mut [u8],
) -> Result<(), Error> {
    let own = members.iter().position(|&it| it == exchange.rank()).expect("the rank is a member");
    if own > 0 {
        swap(exchange, None, Some((members[(own - 1) / 2], bytes)))?;
    }
    members
        .iter()
        .skip(2 * own + 1)
        .take(2)
        .try_for_each(|&child| swap(exchange, Some((child, bytes)), None))
}
