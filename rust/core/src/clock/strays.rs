//! Timestamps that lie far from where their frames belong.

/// Neighbours agree if they are closer than this, and a stray is further off.
const FAR_S: f64 = 1.0;
/// Up to this many frames in a row may carry a stray timestamp.
pub(super) const FEW: usize = 8;

/// Whether each timestamp is a stray: far outside its two neighbours, which agree, or one of a few at either end
/// that lie much further off than all the others last. Drivers hand over frames that they buffered long before.
pub fn strays(times: &[f64]) -> Vec<bool> {
    let mut kept: Vec<usize> = Vec::with_capacity(times.len());
    for (frame, &after) in times.iter().enumerate() {
        if let [.., before, last] = kept[..]
            && (0.0..FAR_S).contains(&(after - times[before]))
            && !(times[before] - FAR_S..after + FAR_S).contains(&times[last])
        {
            kept.pop();
        }
        kept.push(frame);
    }
    let (count, time) = (kept.len(), |at: usize| times[kept[at]]);
    let mut body = 0..count;
    if count >= 4 * FEW {
        let far_s = 4.0 * (time(count - 1 - FEW) - time(FEW)).abs().max(FAR_S);
        let jumps = |&at: &usize| (time(at) - time(at - 1)).abs() > far_s;
        body = (1..=FEW).rfind(jumps).unwrap_or(0)..(count - FEW..count).find(jumps).unwrap_or(count);
    }
    let mut is_stray = vec![true; times.len()];
    kept[body].iter().for_each(|&frame| is_stray[frame] = false);
    is_stray
}
