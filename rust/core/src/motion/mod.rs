//! The 3D velocity behind a set of projections: Algorithm 1, equations 9 to 12.
//!
//! Projections `Y` (bin, time) are factored as `R V`, with unit rows in `R`, by alternating two ridge solves. Both
//! need only 3 x 3 Gram matrices. The fit runs on `Y` scaled to unit RMS, so that its settings hold in any units.
//! `V` is known only up to a rotation or reflection.

mod projections;
mod start;

use nalgebra::{Matrix3, Vector3};

use crate::{Preset, Result};
use projections::{Projections, Sweep};

type Vector = Vector3<f64>;
type Matrix = Matrix3<f64>;

/// The default preset stops when a round improves the residual by less than this share.
const CONVERGED: f64 = 1e-3;
/// The default preset's ridge grows with the residual. That keeps noise out of a direction that no bin sees, and is
/// too small to bias a motion that the bins agree on.
const RIDGE_PER_RESIDUAL: f64 = 0.25;

#[derive(Clone)]
pub struct Settings {
    pub preset: Preset,
    /// The paper's lambda and gamma.
    pub velocity_ridge: f64,
    pub direction_ridge: f64,
    pub band: usize,
    /// The paper's stop: a DTW loss below this.
    pub epsilon: f64,
    pub rounds: usize,
    pub seed: u64,
    /// The default preset works out the loss only if asked.
    pub needs_loss: bool,
}

impl Settings {
    pub fn of(preset: Preset) -> Self {
        let paper = Self {
            preset,
            velocity_ridge: 0.1,
            direction_ridge: 0.01,
            band: 8,
            epsilon: 0.01,
            rounds: 10,
            seed: 0,
            needs_loss: true,
        };
        match preset {
            Preset::Paper => paper,
            Preset::Default => Self { velocity_ridge: 1e-6, direction_ridge: 1e-6, rounds: 30, ..paper },
        }
    }
}

pub struct Fit {
    pub velocity: Vec<[f32; 3]>,
    /// A unit vector per bin.
    pub directions: Vec<[f32; 3]>,
    /// The DTW cost between observed and predicted projections at unit RMS: the mean over bins, per time step.
    pub loss: f32,
    pub rounds: usize,
}

/// Fits the bins with a positive weight. `start` replaces the preset's own first directions.
pub fn fit(bins: &[&[f32]], weights: &[f32], start: Option<&[[f32; 3]]>, settings: &Settings) -> Result<Fit> {
    let mut fit = Fit {
        velocity: vec![[0.0; 3]; bins[0].len()],
        directions: vec![[1.0, 0.0, 0.0]; bins.len()],
        loss: 0.0,
        rounds: 0,
    };
    let used: Vec<usize> = (0..bins.len()).filter(|&bin| weights[bin] > 0.0).collect();
    let Some(projections) = Projections::new(used.iter().map(|&bin| (bins[bin], weights[bin]))) else {
        return Ok(fit);
    };
    let first = match (start, settings.preset) {
        (Some(start), _) => {
            used.iter().map(|&bin| unit(Vector3::from(start[bin]).cast(), &Vector::x())).collect()
        }
        (None, Preset::Paper) => start::random(used.len(), settings.seed),
        (None, Preset::Default) => start::from_svd(&projections)?,
    };
    let (round, loss, rounds) = match settings.preset {
        Preset::Paper => until_loss_is_small(&projections, first, settings)?,
        Preset::Default => until_converged(&projections, first, settings)?,
    };
    let rotation = round.rotation.cast::<f32>();
    for (frame, velocity) in fit.velocity.iter_mut().enumerate() {
        *velocity = (rotation * Vector3::from(round.sweep.velocity(frame)) * projections.rms()).into();
    }
    for (&bin, direction) in used.iter().zip(&round.directions) {
        fit.directions[bin] = (round.rotation * direction).cast().into();
    }
    Ok(Fit { loss: loss as f32, rounds, ..fit })
}

/// One round's velocity and directions. `rotation` is still to be applied to both.
struct Round {
    sweep: Sweep,
    directions: Vec<Vector>,
    rotation: Matrix,
}

impl Round {
    /// Equations 10 to 12.
    fn after(
        previous: &[Vector],
        projections: &Projections,
        velocity_ridge: f64,
        direction_ridge: f64,
    ) -> Result<Self> {
        let weighted =
            || previous.iter().zip(projections.weights()).map(|(direction, &weight)| direction * weight);
        let solver = ridge_inverse(outer_sum(weighted(), previous), velocity_ridge);
        let sweep = projections.sweep(&weighted().map(|direction| solver * direction).collect::<Vec<_>>())?;
        let solver = ridge_inverse(sweep.gram, direction_ridge);
        let pairs = sweep.correlations.iter().zip(previous);
        let directions: Vec<Vector> =
            pairs.map(|(correlation, previous)| unit(solver * correlation, previous)).collect();
        Ok(Self { sweep, directions, rotation: Matrix::identity() })
    }

    /// With the Procrustes rotation towards the `previous` directions.
    fn turned_towards(self, previous: &[Vector], weights: &[f64]) -> Self {
        let weighted = previous.iter().zip(weights).map(|(direction, &weight)| direction * weight);
        let overlap = outer_sum(weighted, &self.directions).svd(true, true);
        Self { rotation: overlap.u.zip(overlap.v_t).map_or(Matrix::identity(), |(u, v_t)| u * v_t), ..self }
    }

    fn aligned_directions(&self) -> Vec<Vector> {
        self.directions.iter().map(|direction| self.rotation * direction).collect()
    }
}

fn until_loss_is_small(
    projections: &Projections,
    mut directions: Vec<Vector>,
    settings: &Settings,
) -> Result<(Round, f64, usize)> {
    let mut count = 0;
    loop {
        count += 1;
        let round =
            Round::after(&directions, projections, settings.velocity_ridge, settings.direction_ridge)?
                .turned_towards(&directions, projections.weights());
        // Before the last round only the comparison with epsilon matters, and DTW can stop once that is decided.
        let limit = if count < settings.rounds { settings.epsilon } else { f64::INFINITY };
        if let Some(loss) = projections.loss_below(&round.sweep, &round.directions, settings.band, limit)? {
            return Ok((round, loss, count));
        } else if count >= settings.rounds {
            return Ok((round, f64::INFINITY, count));
        }
        directions = round.aligned_directions();
    }
}

fn until_converged(
    projections: &Projections,
    directions: Vec<Vector>,
    settings: &Settings,
) -> Result<(Round, f64, usize)> {
    let step = |directions: &[Vector], residual: f64| {
        let bins = directions.len() as f64;
        let velocity_ridge = bins * (settings.velocity_ridge + RIDGE_PER_RESIDUAL * residual);
        let round = Round::after(
            directions,
            projections,
            velocity_ridge,
            settings.direction_ridge * projections.frames() as f64,
        )?;
        Ok((projections.residual(&round.sweep, &round.directions), round))
    };
    let (mut residual, mut best) = step(&directions, step(&directions, 0.0)?.0)?;
    let mut count = 1;
    while count < settings.rounds {
        let (next_residual, next) = step(&best.directions, residual)?;
        if next_residual >= (1.0 - CONVERGED) * residual {
            break;
        }
        (residual, best, count) = (next_residual, next, count + 1);
    }
    best.rotation = best.sweep.principal_axes();
    if !settings.needs_loss {
        return Ok((best, f64::NAN, count));
    }
    let loss = projections.loss_below(&best.sweep, &best.directions, settings.band, f64::INFINITY)?;
    Ok((best, loss.unwrap_or(f64::INFINITY), count))
}

/// The sum of `a b'` over pairs.
fn outer_sum(a: impl Iterator<Item = Vector>, b: &[Vector]) -> Matrix {
    a.zip(b).map(|(a, b)| a * b.transpose()).sum()
}

fn ridge_inverse(gram: Matrix, ridge: f64) -> Matrix {
    (gram + Matrix::from_diagonal_element(ridge))
        .cholesky()
        .map_or(Matrix::zeros(), |factor| factor.inverse())
}

/// `vector` at unit length. A bin that never moves has no direction, and keeps `fallback`.
fn unit(vector: Vector, fallback: &Vector) -> Vector {
    vector.try_normalize(1e-30).unwrap_or(*fallback)
}
