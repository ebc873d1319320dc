"""The table behind `proximal-jax demo`. Running this module writes it into the package."""

import numpy as np
import pandas as pd
from scipy.special import expit

from proximal_jax.views.demo import TABLE


def demo_table(n_rows: int = 2500, seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    age, is_male = rng.integers(40, 90, n_rows), rng.random(n_rows) < 0.5
    older = (age - 65) / 15
    frailty = 0.3 * older + rng.normal(size=n_rows)
    urgency, concern, grip, speed = frailty + 0.8 * rng.normal(size=(4, n_rows))
    therapy = rng.random(n_rows) < expit(1.1 * frailty + 0.3 * urgency - 0.2 * older)
    effect = 6 - 3 * older
    recovery = 60 - 2 * older - 8 * frailty + therapy * effect + 5 * rng.normal(size=n_rows)
    columns = {
        "age": age,
        "sex": np.where(is_male, "male", "female"),
        "referral_urgency": np.clip(np.round(3 + urgency), 1, 5).astype(int),
        "carer_concern": 50 + 12 * concern,
        "grip_strength": 26 + 9 * is_male - 4 * grip,
        "walking_speed": np.exp(-0.2 * speed),
        "therapy": therapy.astype(int),
        "recovery": recovery,
        "true_effect": effect,
    }
    return pd.DataFrame(columns).round(2)


if __name__ == "__main__":
    demo_table().to_csv(TABLE, index=False)
