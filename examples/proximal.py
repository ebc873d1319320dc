"""The effect of a therapy that frail patients get more often, when nobody recorded frailty."""

from proximal_jax import ProximalCATE, read_table
from proximal_jax.data import CASES

patients = read_table(CASES.parent / "demo.csv")
model = ProximalCATE().fit(
    patients,
    treatment="therapy",
    outcome="recovery",
    treatment_proxies=["referral_urgency", "carer_concern"],  # They do not affect recovery.
    outcome_proxies=["grip_strength", "walking_speed"],  # They play no part in who is treated.
    covariates=["age", "sex"],
)

average = model.ate()
naive = patients.groupby("therapy").recovery.mean().diff().iloc[-1]
print(f"Average effect: {average.estimate:.1f} ({average.lower:.1f} to {average.upper:.1f})")
print(f"The truth, as the table is simulated: {patients.true_effect.mean():.1f}")
print(f"Treated minus untreated: {naive:.1f}")

few = patients[["age", "sex", "true_effect"]].head().copy()
few["effect"] = model.predict(few)
few[["lower", "upper"]] = model.predict_interval(few, level=0.9)
print(f"\nFive patients, with 90% credible intervals\n{few.round(1)}")

by_age = model.subgroups("age", cuts=[55, 75])
print(f"\nBy age, with 95% confidence intervals\n{by_age.round(1)}")
