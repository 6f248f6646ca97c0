# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Physical systems and faulty sensors
#
# The poster's mechanisms were built to suit its theorem, and its sensors never fail. A pendulum
# obeys its own equation, and a real logger drops readings and records nonsense. How much of the
# method survives? We take the two troubles in turn. Bad sensors turn out to be the smaller one.
# The problems are simulated, so that we can score the answers, and none of them is on the poster.
#
# **Prerequisites.** [The ELBO](04_elbo.ipynb#elbo), [the assumptions](09_theorem.ipynb#a0) of the
# theorem, and [the scores](10_metrics.ipynb). Symbols are in [Notation](notation.md).
#
# **Running time.** Under a minute on one core, for one fit. Numbers are computed live, unless
# marked *recorded*. `mechsparse reproduce` regenerates those, from the studies
# [`field`](results/field.csv) and [`field_further`](results/field_further.csv).

# %% tags=["parameters"]
seed = 0  # draws the sensors, the episodes, the faults and the training
steps = 600  # far fewer than the default
device = "cpu"

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

from mechsparse import MechanismSparsity, plots
from mechsparse.data import faults
from mechsparse.data.field import FIELD
from mechsparse.metrics import evaluate
from mechsparse.model.emission import FREEDOM
from mechsparse.notebook import say, show, verdict
from mechsparse.studies.records import recorded, summarise
from mechsparse.theory import check_variability
from mechsparse.training import Config

plots.use_style()
rng = np.random.default_rng(seed)

# %% [markdown]
# ## From an equation to a graph
#
# A physical law gives the rate $r$ at which a state changes. To watch it at intervals of length
# $h$, we use Euler's method and add a little noise:
#
# $$
# z' = z + h\, r(z, a) + \text{noise} .
# $$
#
# This is our model, with the mean $\mu = z + h\,r$. Every variable is its own parent, and its
# other parents are whatever appears in its rate. Here are three such systems.
#
# **A plant**, as in a factory, has six stages in a chain, and two inputs. Each stage leaks, and
# feeds the next through a curve that levels off. We made it up, and take long steps, $h = 0.5$.
#
# **Three pendulums** each have an angle $\theta_i$ and a speed $\omega_i$. A spring joins the first
# two, and torques drive the first and the last. With $h = 0.05$, the first one obeys
#
# $$
# \begin{aligned}
# \dot\theta_0 = {} & \omega_0 , \\
# \dot\omega_0 = {} & {-4} \sin\theta_0 - 0.2\, \omega_0 \\
# & - 1.5 \sin(\theta_0 - \theta_1) + 2 a_0 .
# \end{aligned}
# $$
#
# **Lorenz-96** is a standard toy model of the weather: a ring of variables, here eight, whose
# motion is chaotic. With $h = 0.01$, each obeys
#
# $$
# \dot z_i = (z_{i+1} - z_{i-2})\, z_{i-1} - z_i + 8 .
# $$
#
# The learner sees none of these variables. It gets 20 or 24 sensors, each of which reads a smooth,
# random, nonlinear blend of them all.

# %%
names = ["plant", "pendulums", "lorenz96"]
systems = {name: FIELD[name].problem(seed=seed) for name in names}

# %% tags=["hide-input"]
TITLES = {"plant": "Plant", "pendulums": "Pendulums", "lorenz96": "Lorenz-96"}
SWINGS = [rf"$\{symbol}_{i}$" for symbol in ("theta", "omega") for i in range(3)]
fig, axes = plt.subplots(3, 2, figsize=(6.4, 7.4), width_ratios=[5, 4])
for (left, right), (name, system) in zip(axes, systems.items(), strict=True):
    left.plot(system.sample(1).z[0, :40, :3], lw=1.4)
    left.set(title=TITLES[name], xlabel="frame", ylabel="first three variables")
    labels = SWINGS if name == "pendulums" else None
    plots.graph_matrix(system.graph, right, f"{system.graph.n_edges} edges", names=labels)
show(
    fig,
    alt="Forty frames and the true graph of each system. The plant's curves are jagged, and its "
    "graph is a chain. The curves of the pendulums and of Lorenz-96 are smooth. The pendulums' "
    "graph joins each angle to its speed, and that of Lorenz-96 is a band round the diagonal.",
)

# %% [markdown]
# ## Glitches and gaps
#
# We begin with the plant, and spoil its readings. One in ten goes missing. One in 500 is a
# *glitch*: it is off by 15 standard deviations of its sensor's signal, and nothing marks it.

# %%
plant = systems["plant"]
train, test = plant.sample(300, seed=0), plant.sample(50, seed=1)
x_train = faults.missing(faults.glitches(train.x, rng), rng)
x_test = faults.missing(faults.glitches(test.x, rng), rng)

# %% tags=["hide-input"]
gaps, glitches = np.isnan(x_test), np.abs(x_test - test.x) > 1
say(f"""
    With {x_test.shape[-1]} sensors, only {(~gaps.any(-1)).mean():.0%} of the frames are complete.
    So we cannot simply drop the others.
""")

# %% [markdown]
# Both faults call for a change to the poster's model, in two places.
#
# **The likelihood.** Given the latents, the sensors' noises are independent, so
# $\log p(x \mid z)$ is a sum with one term for each sensor. To allow for a gap, leave its term out.
# That is exact, provided that whether a reading goes missing does not depend on its value.
#
# A glitch is harder, because its term stays in. Under Gaussian noise, an error of $e$ times the
# noise's scale costs $e^2/2$ nats, and one wild reading outweighs thousands of good ones. The fit
# would bend the latents to explain it. So the library's default is Student's $t$ with $\nu$ degrees
# of freedom, and a scale for each sensor. Its cost,
#
# $$
# \frac{\nu + 1}{2} \log\left(1 + \frac{e^2}{\nu}\right),
# $$
#
# is much the same for small errors, but grows only as a logarithm.

# %% tags=["hide-input"]
errors = np.geomspace(0.3, 15 / plant.observation_noise, 100)
laws = {"Gaussian": stats.norm(), rf"Student's $t$, $\nu$ = {FREEDOM}": stats.t(FREEDOM)}
costs = {label: law.logpdf(0) - law.logpdf(errors) for label, law in laws.items()}
fig, ax = plt.subplots(figsize=(6.4, 2.8))
for (label, cost), style in zip(costs.items(), ["-", "--"], strict=True):
    ax.loglog(errors, cost, style, label=label)
ax.set(xlabel="error, in units of the noise's scale", ylabel="cost (nats)")
ax.legend()
show(
    fig,
    alt="The cost of an error, on logarithmic axes. The Gaussian's is a rising straight line. "
    "Student's follows it up to an error of about two, and then flattens.",
)
gaussian, student = (cost[-1] for cost in costs.values())
say(f"""
    One of our glitches has $e$ = {errors[-1]:.0f}. It costs {gaussian:,.0f} nats under the
    Gaussian, and {student:.0f} under Student's $t$.
""")

# %% [markdown]
# **The encoder** needs a number in every place. But there are far more sensors than latents, so the
# good readings imply the others. The library starts each gap at its sensor's mean, encodes the
# frame, decodes it, puts the decoded values into the gaps, and repeats this a few times. A reading
# that lies far from its decoded value is taken for a glitch, and replaced in the same way.
#
# None of this needs a setting: a gap is just a `NaN`. To keep the fit short, we give it **the true
# numbers of latents and of edges**, and take half the usual batch.

# %%
model = MechanismSparsity(
    n_latents=6,
    max_edges=plant.graph.n_edges,
    config=Config(steps=steps, batch_frames=256),
    device=device,
    random_state=seed,
).fit(x_train, actions=train.actions)

z_hat = model.transform(x_test)
scores = evaluate(test.z, z_hat, plant.graph, model.graph_)

# %% tags=["hide-input"]
show(
    plots.four_panels(plant.graph, model.graph_, scores, title="The plant, with glitches and gaps"),
    alt="The learned graph looks like the true chain, and the measured mixing is close to "
    "diagonal, as predicted.",
)
verdict("On held-out episodes with the same faults, MCC is above 0.95", scores.mcc > 0.95)
verdict("The graph is within three edges of the truth", scores.shd <= 3)

# %% [markdown]
# Decoding the latents now repairs the record. Since the faults are our own, we can compare the
# repair with the readings that they destroyed.

# %%
repaired = model.decode(z_hat)
miss = np.abs(repaired - test.x)

# %% tags=["hide-input"]
episode, frame, sensor = np.argwhere(glitches)[miss[glitches].argsort()[glitches.sum() // 2]]
frames = np.arange(50) + np.clip(frame - 25, 0, 50)
view = episode, frames, sensor
lost, wild = gaps[view], glitches[view]
fig, ax = plt.subplots(figsize=(6.4, 3.2))
ax.plot(frames, repaired[view], lw=1.2, label="decoded")
ax.plot(frames[~wild], x_test[view][~wild], ".", color=plots.COLORS["grey"], label="logged")
ax.plot(frames[lost], test.x[view][lost], "o", mfc="none", mew=1.5, label="lost in a gap")
ax.plot(frames[wild], test.x[view][wild], "X", ms=9, label="lost to a glitch")
for frame, value in zip(frames[wild], x_test[view][wild], strict=True):
    ax.axvline(frame, color=plots.COLORS["green"], ls=":", lw=1)
    ax.text(frame, 1.02, f"logged as {value:.0f}", ha="center", transform=ax.get_xaxis_transform())
ax.set(xlabel="frame", ylabel="reading of one sensor")
fig.legend(loc="outside lower center", ncols=4, columnspacing=0.8, handletextpad=0.3)
show(
    fig,
    alt="One sensor over fifty frames. The decoded curve passes through the logged readings, and "
    "also through the readings that were lost in gaps or replaced by a glitch.",
)
verdict(
    "In gaps and at glitches, the median miss is under a fifth of the signal's standard deviation",
    max(np.median(miss[gaps]), np.median(miss[glitches])) < 0.2,
)

# %% tags=["hide-input", "nbval-ignore-output"]
say(f"""
    The figure shows the glitch with the median miss. The repair is off by more than the
    signal's standard deviation at {(miss[glitches] > 1).sum()} of {glitches.sum()} glitches, and in
    {(miss[gaps] > 1).sum()} of {gaps.sum():,} gaps.
""")

# %% [markdown]
# The repair uses only the other sensors of the same frame, and not the frames before and after.
#
# The *recorded* runs are a harder test in one way: the library gets observations and actions and
# **nothing else**, so it counts the latents and [chooses its budget](11_search.ipynb#budget). Each
# row has one kind of fault. Tables give the mean and standard deviation over seeds, on held-out
# data.

# %% tags=["hide-input"]
runs = pd.concat([recorded("field"), recorded("field_further")], ignore_index=True)
runs["problem"] = runs.problem.where(runs.arm == "auto", runs.problem + "_start")
means = runs.groupby("problem").mean(numeric_only=True)


def table(rows, columns=("SHD", "MCC", "R")):
    summary = summarise(runs, by=["problem"]).loc[list(rows), list(columns)]
    return summary.rename(index=rows).rename_axis(index=None, columns="recorded")


def warned(check, *problems):
    """In how many runs of these problems the report gave this warning."""
    found = runs.warnings[runs.problem.isin(problems)].fillna("").str.contains(check)
    return f"{found.sum()} of {len(found)}"


FAULTS = {
    "plant": "no fault",
    "plant_glitches": "glitches",
    "plant_missing": "gaps",
    "plant_uneven": "uneven noise",
    "plant_noise_columns": "four sensors of pure noise",
    "plant_duplicate": "one sensor logged twice",
}
verdict(
    "Recorded: no fault lowers the mean MCC by 0.02",
    means.mcc[list(FAULTS)].min() > means.mcc["plant"] - 0.02,
)
table(FAULTS, ["SHD", "MCC"])

# %% [markdown]
# ## Real laws vary too little
#
# Now for the pendulums and Lorenz-96, with sound sensors. Before fitting, we ask whether the
# theorem applies. [Time variability](09_theorem.ipynb#a2) wants the Jacobian of the mean to span
# one dimension for each edge between latents. Look again at the equations. Do you expect it to?

# %%
spans = {}
for name, system in systems.items():
    z = system.sample(200).z[:, -1]
    a = rng.uniform(-2, 2, (len(z), system.graph.d_a))
    spans[name] = check_variability(system.mean, system.graph, z, a).time
    print(f"{name}: {spans[name]}")

# %% tags=["hide-input"]
verdict("The plant varies enough", spans["plant"].holds)
verdict(
    "The other two span under half of what the theorem needs",
    all(spans[name].rank < spans[name].needed / 2 for name in names[1:]),
)

# %% [markdown]
# The laws of physics are too tidy. An angle changes at exactly its speed, so that edge has the same
# strength everywhere. A spring pulls equally on both its ends, so two edges vary together. The
# theorem is then silent. Its assumption is sufficient, and may not be necessary, so the true basis
# may still be the sparsest. We can only try.
#
# The short step is a second difficulty. The Jacobian is
#
# $$
# J = I + h\, \partial r / \partial z ,
# $$
#
# and the identity looks the same in every basis. All that tells one basis from another is the small
# second term. So our [basis search](11_search.ipynb#basis-search) weighs each edge against how far
# its child moves in a step, and not against the child's whole range. The recorded runs, again with
# nothing given, include two chains of four oscillators. We built the one with weak springs first,
# and added the other when it failed.

# %% tags=["hide-input"]
SHORT = {
    "pendulums": "pendulums",
    "lorenz96": "Lorenz-96",
    "oscillators": "oscillators",
    "oscillators_faint": "oscillators, weak springs",
}
table(SHORT, ["SHD", "R_con", "R"])

# %% tags=["hide-input"]
short, faint = runs[runs.problem.isin(list(SHORT))], means.loc["oscillators_faint"]
say(f"""
    The library counted the latents rightly in {(short.latents == short.true_latents).sum()} of
    these {len(short)} runs, and found the exact graph in {(short.shd == 0).sum()}. With weak
    springs it kept {faint.edges:.1f} edges on average, of {faint.true_edges:.0f}. Its report, which
    does not know the equations, warned of too little variability in
    {warned("variability", *SHORT)} runs, and in {warned("variability", *FAULTS)} on the plant.
""")
verdict(
    r"Recorded: the pendulums and Lorenz-96 have a mean $R_\text{con}$ above 0.9",
    means.r_con[["pendulums", "lorenz96"]].min() > 0.9,
)

# %% [markdown]
# So the method gets close without its guarantee. Trust the latents more than any one edge: a weak
# coupling can hide in a slight mixing of the latents, which the scores hardly notice.
#
# Faulty sensors are harder here. We tried the pendulums once with glitches and gaps, in a fit of
# under half the default length, and Lorenz-96 once in a whole fit. Both came out mixed. A likely
# reason is that a filled gap errs by about as much as a slow state moves in a step. That is why
# this chapter's live fit is the plant's. No recorded run combines these systems with faulty
# sensors.
#
# ## Short records, and records that drift
#
# The plant's runs above had 30,000 frames. Often there is one short series.

# %% tags=["hide-input"]
table({f"rows_{n}": f"{n:,} frames" for n in (200, 1000, 3000)} | {"plant": "30,000 frames"})

# %% [markdown]
# Compare the last two columns. A little data is enough to find the latents up to a linear map,
# which is all that prediction needs. Choosing the axes takes much more. So a short record can give
# a model that predicts well, with a graph that should not be believed.
#
# A long record has a danger of its own. Run the [poster's problem over time](12_temporal.ipynb) for
# 50 frames in place of two, and four of its latents grow without bound.

# %% tags=["hide-input"]
table({"drifting": "all 50 frames", "drifting_start": "the first 4"}, ["SHD", "R_con", "R"])

# %% tags=["hide-input"]
steady = set(runs.problem) - {"drifting"}
say(f"""
    The report warned of drift in {warned("drift", "drifting")} runs on all 50 frames. It also did
    in {warned("drift", *steady)} other runs of the two studies, so it is a hint and no proof.
""")
verdict(
    "Recorded: the first frames alone give the higher $R$",
    means.r["drifting_start"] > means.r["drifting"],
)

# %% [markdown]
# ## Systems that we did not tune on
#
# The defaults were tuned on most of the problems above, though with other seeds. That flatters
# them. So three more systems were kept out of all tuning, and they are the fairest test here.
#
# - **Tanks:** two cascades of three, fed by pumps, and read by sensors that give whole numbers.
# - **A food chain:** five species, each of which eats the one before.
# - **A ring of genes:** five, each of which represses the next. Its sensors have all five faults of
#   the first table at once, and sometimes log −9999.

# %% tags=["hide-input"]
UNSEEN = {"tanks_whole_numbers": "tanks", "food_chain": "food chain", "genes_every_fault": "genes"}
table(UNSEEN, ["SHD", "R_con", "R"])

# %% tags=["hide-input"]
lines = []
for name, label in UNSEEN.items():
    row = means.loc[name]
    if row.latents < row.true_latents - 0.5:
        outcome = f"**fails.** It counts {row.latents:.0f} latents of {row.true_latents:.0f}."
    elif row.r_con > 0.95:
        outcome = r"**succeeds,** with $R_\text{con}$ above 0.95."
    elif row.r > 0.95:
        outcome = "**fails.** It finds the latents up to a linear map, but not their axes."
    else:
        outcome = "**fails,** even up to a linear map."
    lines.append(f"- On the {label}, the method {outcome}")
say("\n".join(lines))

# %% [markdown]
# ## Summary
#
# - Stepping a differential equation gives our model, and its graph is read from the equation.
# - Gaps are left out of the likelihood, glitches are made cheap by heavy tails, and the other
#   sensors fill in both for the encoder. On the plant they cost almost nothing.
# - Physical laws often lack time variability, and short steps make their edges faint. The method
#   can still come close, but nothing guarantees it, and on new systems it can fail.
# - Finding the axes takes more data than predicting does.
#
# ## Exercises
#
# ### Exercise 1 (paper)
#
# <span id="exercise-1"></span>Explain the rank that we found for Lorenz-96. Show that no system of
# $d$ variables whose rate is a polynomial of degree two can span more than $d + 1$ dimensions. Can
# any such system have time variability, if every variable has a parent besides itself?
#
# <details><summary>Solution</summary>
#
# The derivatives of a quadratic are affine, so $J(z) = J_0 + \sum_k z_k J_k$ for fixed matrices
# $J_0, \dots, J_d$, with $k$ from 1 to $d$. Every Jacobian lies in the span of those $d + 1$
# matrices. For Lorenz-96 that is nine, and more data cannot raise it. If every variable has itself
# and another as parents, there are at least $2d$ edges, which is more than $d + 1$ once $d \ge 2$.
# So the answer is no.
#
# </details>
#
# ### Exercise 2 (code)
#
# <span id="exercise-2"></span>The model was fitted with a tenth of its readings missing. Without
# fitting again, encode the held-out episodes with none, 30% and 50% missing. In principle, how many
# of the 24 sensors does a frame need?
#
# <details><summary>Solution</summary>
#
# Six latents need at least six readings, and with half missing nearly every frame has more. But
# fewer readings average away less noise, and the filling starts further from its answer and has
# only a few rounds to get there. So the score falls well before that limit.
#
# </details>

# %% tags=["solution"]
mcc = {}
for share in (0, 0.3, 0.5):
    x = np.where(rng.random(test.x.shape) < share, np.nan, test.x)
    mcc[share] = evaluate(test.z, model.transform(x), plant.graph).mcc
verdict("With 30% missing, MCC is above 0.9", mcc[0.3] > 0.9)
verdict("With half missing, it is lower", mcc[0.5] < mcc[0.3] < mcc[0])

# %% [markdown]
# ### Exercise 3 (open)
#
# <span id="exercise-3"></span>Our simulator and our model take the same step. A real pendulum moves
# on between two frames. Simulate ten small steps for each frame that you keep. What is the true
# graph now, and what should a sparse learner return?
#
# <details><summary>Solution</summary>
#
# Over an interval $h$, the Jacobian is $I + hA + O(h^2)$, where $A = \partial r / \partial z$, and
# the second-order term contains $A^2$. So a parent's parent becomes a parent, and in the end every
# ancestor does. For Lorenz-96 the exact graph is full, and the theorem separates nothing. But an
# edge that stands for a path of length $k$ has a strength of order $h^k$. If frames are close
# enough for $h^2$ to be lost in the noise, and far enough apart for $h$ not to be, a learner should
# return the equation's own graph. We have not measured how wide that window is.
#
# </details>
