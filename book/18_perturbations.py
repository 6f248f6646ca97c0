# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Perturbed cells
#
# In a *perturbation screen*, a biologist disables one gene in each of many cells, and then counts
# how many RNA copies of every gene each cell holds. Genes work in groups, called *pathways*, and a
# perturbation should disturb only a few. That is our setting: the pathways' activities are the
# latents, the perturbations are the actions, and the graph is sparse.
# [Lopez et al., 2023](bibliography.md#lopez2023learning) brought mechanism sparsity to such data,
# in a model called sVAE+. What has to change for counts? Does the theorem apply? And what happens
# on real cells?
#
# **Prerequisites.** [Learning from actions](13_actions.ipynb), and
# [the assumptions](09_theorem.ipynb#a0) of the theorem. Symbols are in [Notation](notation.md).
#
# **Running time.** Under a minute on one core, for one fit. Numbers are computed live, unless
# marked *quoted* or *recorded*. `mechsparse reproduce` regenerates the recorded ones, from the
# studies [`field`](results/field.csv), [`field_further`](results/field_further.csv) and
# [`papalexi`](results/papalexi.csv). The chapter runs without the real cells.

# %% tags=["parameters"]
seed = 0  # draws the screen, the cells and the training
steps = 800  # under half the default
device = "cpu"

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.decomposition import PCA, FastICA
from sklearn.exceptions import ConvergenceWarning

from mechsparse import MechanismSparsity, plots
from mechsparse.data.screens import Screen
from mechsparse.metrics import evaluate
from mechsparse.notebook import say, show, verdict
from mechsparse.studies.records import recorded, summarise

plots.use_style()
rng = np.random.default_rng(seed)

# %% [markdown]
# ## A simulated screen
#
# Counting destroys the cell, so there is no time: each cell is one row. Its action $a$ is
# *one-hot*, with a 1 for the perturbation that it got. A *control* cell got none, and has $a = 0$.
# The latents are
#
# $$
# z \sim \mathcal N(Da,\ I),
# $$
#
# where column $\ell$ of $D$ is the shift that perturbation $\ell$ causes. In our simulation, which
# follows that of sVAE+, it moves one to three latents by about 5. A random network then turns $z$
# into each gene's share of the cell's RNA, and the counts are drawn round those shares.

# %%
screen = Screen(
    d_z=6,
    perturbations=24,
    genes=60,
    library_spread=0.5,
    dispersion=0.1,
    seed=seed,
)
train, test = screen.sample(10_000, seed=0), screen.sample(3000, seed=1)
print(train.x[:4, :10].astype(int))  # four cells, ten genes

# %% [markdown]
# ## Counts are not sensor readings
#
# They differ in two ways. First, the instrument captures more RNA from some cells than from others.
# A cell's total count, its *library size*, scales all its genes together, and here it says nothing
# about the latents. Second, the noise of a count grows with its mean. The library size is
# the main thing that a principal component analysis finds in these cells.

# %% tags=["hide-input"]
totals = train.x.sum(axis=1)
component = PCA(1).fit_transform(np.log1p(train.x))[:, 0]
correlation = np.corrcoef(component, np.log(totals))[0, 1]

fig, ax = plt.subplots(figsize=(6.4, 3.0))
ax.scatter(totals[:2000], np.sign(correlation) * component[:2000], s=4, lw=0, alpha=0.6)
ax.set(xscale="log", xlabel="library size of a cell", ylabel="first principal component")
show(fig, alt="The first principal component of the log counts rises with the library size.")
verdict(
    "The log counts' first principal component follows the library size (correlation above 0.7)",
    abs(correlation) > 0.7,
)

# %% [markdown]
# Under the poster's Gaussian noise, a model would need a latent for the library size, and would
# heed the most abundant genes far too much. So we change $p(x \mid z)$, and nothing else. The
# decoder gives the shares, and the cell's observed total $n$ turns them into means:
#
# $$
# m = n \cdot \operatorname{softmax} f(z) .
# $$
#
# Gene $g$'s count then has a *negative binomial* law, with mean $m_g$ and variance
# $m_g + \phi_g m_g^2$. The first term is the noise of counting at random, as in Poisson's law. The
# second lets cells differ beyond that, by a *dispersion* $\phi_g$ that is learned
# ([Exercise 1](#exercise-1)). The encoder reads the logarithm of one plus each count, after all
# cells are scaled to the same total. The library switches to all this when it sees raw counts.
#
# ## Does the theorem apply?
#
# No. [A0](09_theorem.ipynb#a0) asks for Gaussian observation noise, and there is a deeper obstacle.
# [Action variability](09_theorem.ipynb#a3) asks that an action's effects span all its children. A
# perturbation is on or off, so it has one effect, and that spans one dimension. The assumption
# fails as soon as a perturbation moves two latents.
#
# This matters. The noise is round, so any rotation $Q$ gives an exact rival, with the latents
# $Q^\top z$ and the shifts $Q^\top D$. A rotation can lay an axis along any one shift, which then
# needs only one edge. Here are two small screens, each with two latents. In which of them can a
# rotation save edges?

# %%
designs = {  # a column for each perturbation
    "Shared targets": np.array([[4, -4], [4, 4]]),
    "Mostly single targets": np.array([[5, 0, -4, 4], [0, -5, 0, 4]]),
}


def count_edges(D, degrees):
    c, s = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    Q = np.array([[c, -s], [s, c]])
    return (np.abs(Q.T @ D) > 1e-9).sum()


counts = {}
for name, D in designs.items():
    counts[name] = [count_edges(D, degrees) for degrees in range(90)]

# %% tags=["hide-input"]
fig, axes = plt.subplots(1, 2, figsize=(6.4, 3.6), sharey=True)
for ax, (name, D) in zip(axes, designs.items(), strict=True):
    for slope, style, colour in [(0, "-", "grey"), (45, "--", "orange")]:
        ends = 9 * np.exp(1j * np.radians([slope, slope + 180, np.nan, slope + 90, slope + 270]))
        label = f"{'rotated' if slope else 'true'} axes: {counts[name][slope]} edges"
        ax.plot(ends.real, ends.imag, style, color=plots.COLORS[colour], lw=1.2, label=label)
    ax.quiver(*0 * D, *D, color=plots.COLORS["blue"], units="xy", scale=1, width=0.25, zorder=3)
    ax.set(title=name, xlim=(-6, 6), ylim=(-6, 6), aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0))
show(
    fig,
    alt="The shifts of two screens, as arrows. On the left, both arrows lie along axes rotated by "
    "45 degrees, which need two edges against the true four. On the right, three arrows of four "
    "lie along the true axes, which need five edges against seven.",
)
shared, single = counts.values()
verdict("With shared targets, a wrong basis is sparser than the truth", min(shared) < shared[0])
verdict("With mostly single targets, every rotation adds edges", min(single[1:]) > single[0])

# %% [markdown]
# So the truth can lose, but it need not. A rotation that suits one perturbation spoils the others
# that touch the same latents. With many more perturbations than latents, each with few targets and
# with unrelated strengths, we can hope that no rotation pays. That is a hope about the design of
# the experiment, and not our theorem.
#
# ## A fit
#
# To keep it short, we give the fit **the true numbers of latents and of edges**. For comparison we
# run [FastICA](19_baselines.ipynb#fastica), a linear method that looks for independent components
# and sees no actions, on the scaled logarithms.

# %%
model = MechanismSparsity(
    n_latents=6,
    max_edges=screen.graph.n_edges,
    steps=steps,
    device=device,
    random_state=seed,
).fit(train.x, actions=train.actions)
scores = evaluate(test.z, model.transform(test.x), screen.graph, model.graph_)


def logs(x):
    return np.log1p(screen.library * x / x.sum(axis=1, keepdims=True))


with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
    ica = FastICA(6, max_iter=1000, random_state=seed).fit(logs(train.x))
by_ica = evaluate(test.z, ica.transform(logs(test.x)), screen.graph)

# %% tags=["hide-input", "nbval-ignore-output"]
fig, (top, bottom) = plt.subplots(2, 1, figsize=(6.4, 4.6))
plots.graph_matrix(screen.graph, top, "True graph")
plots.graph_matrix(model.graph_.permuted(scores.match), bottom, "Learned graph", truth=screen.graph)
for ax in (top, bottom):
    ax.set(xlabel="perturbation", ylabel="latent")
plt.setp(bottom.lines, markersize=8)
show(
    fig,
    alt="The true and the learned graph, of six latents by 24 perturbations. Each perturbation has "
    "one to three targets, and the two graphs differ in few places.",
)
say(f"""
    A cross marks a false edge, and a ring a missed one. The graph has {scores.shd} errors, against
    {screen.graph.n_edges} true edges. On held-out cells, MCC is {scores.mcc:.2f} and $R$ is
    {scores.r:.2f}. FastICA's MCC is {by_ica.mcc:.2f}.
""")

# %% tags=["hide-input"]
verdict("The library recognised the counts", model.likelihood_ == "counts")
verdict("MCC is above 0.9", scores.mcc > 0.9)
verdict("FastICA's is lower", by_ica.mcc < scores.mcc)

# %% [markdown]
# Read MCC against $R$, and not against 1. A cell's counts are so noisy that even the true model
# could not recover its latents exactly. Only the gap between the two scores is the fault of the
# axes.
#
# Try other seeds, too: on a screen this small, the fit can end with latents mixed. When we ran
# seeds 1 and 103, MCC stayed below 0.9, and the check above would say no. The default's full
# length, with its own budget, mended the second but not the first.
#
# ## At full size
#
# The *recorded* runs get raw counts and actions and **nothing else**: the library counts the
# latents and [chooses its budget](11_search.ipynb#budget). The first screen has the sizes of
# sVAE+'s simulation: 15 latents, 100 perturbations, 100 genes and 25,000 cells, with Poisson counts
# and equal library sizes. The second has 200 genes, with dispersion and uneven library sizes. We
# tuned the defaults on those two, with other seeds. The third was kept out of all tuning. It has 8
# latents, 40 weaker perturbations, and only about three counts a gene.

# %% tags=["hide-input"]
SCREENS = {"screen": "as in sVAE+", "screen_uneven": "uneven", "screen_shallow": "few counts"}
runs = pd.concat([recorded("field"), recorded("field_further")], ignore_index=True)
runs = runs[runs.problem.isin(list(SCREENS))]
table = summarise(runs, by=["problem"])[["SHD", "MCC", "R"]]
table.rename(index=SCREENS).rename_axis(index=None, columns="recorded")

# %% tags=["hide-input"]
means = runs.groupby("problem").mean(numeric_only=True).loc[list(SCREENS)]
say(f"""
    These are means and standard deviations over seeds. The three graphs have about
    {"{:.0f}, {:.0f} and {:.0f}".format(*means.true_edges)} edges. The count of latents was right in
    {(runs.latents == runs.true_latents).sum()} of {len(runs)} runs. A fit of the first screen took
    {means.cpu_seconds["screen"]:.0f} seconds of one core.
""")
verdict("Recorded: on each screen, the mean MCC is above 0.85", means.mcc.min() > 0.85)

# %% [markdown]
# ### Beside sVAE+
#
# <span id="svae"></span>sVAE+ has the same kind of model: negative binomial counts, and a learned
# mask on each perturbation's shift. It gets its sparsity from a prior on the mask, whose strength
# is a setting. The figures below are *quoted* from a single trial of ours, on one draw of its
# simulation, with 195 edges. They are not from its paper, and no command here regenerates them.
#
# | Quoted | SHD | MCC | CPU seconds |
# |---|--:|--:|--:|
# | [sVAE+](https://github.com/Genentech/sVAE), commit `48685f6` | 372 | 0.72 | 373 |
# | mechsparse 0.2.1 | 2 | 0.96 | 347 |
#
# **This does not show that our method is the better one.** sVAE+ ran for 300 epochs with a sparsity
# penalty of 15. We did not tune it, and it had not converged: an empty graph would have fewer
# errors. Our fit, on the logarithms of the counts, was given the true number of edges. Each row is
# one fit. The trial shows only what each program did in about six minutes of one core.
#
# ## A real screen
#
# Papalexi et al. (2021) disabled, or *knocked out*, genes in human cells. We have not read their
# paper. We use the subset of their measurements that Timothy Barry and Eugene Katsevich publish in
# the R package [`sceptredata`](https://github.com/Katsevich-Lab/sceptredata), under the MIT
# licence. It has 20,729 cells, 299 genes, 25 knockouts and a control. It is far thinner than our
# simulations: a cell has about 200 counts in all, and 78% of the table is zero. With a row for each
# cell, the fit is one call:
#
# ```python
# MechanismSparsity().fit(
#     cells,
#     actions=["knockout"],
#     control={"knockout": "non-targeting"},
#     ignore=["replicate"],
# )
# ```
#
# There are no true latents to score against, but biology makes a prediction. The genes IFNGR1,
# IFNGR2, JAK2 and STAT1 are successive parts of one pathway, by which a cell responds to the signal
# interferon gamma. Breaking any link should have the same effect. So **these four knockouts should
# move one latent, the same way**, and that move should lower the counts of genes that the pathway
# raises, such as PSMB9 and STAT1 itself.
#
# We call the latent that the four move most the *main* one. The table gives means over *recorded*
# runs, each scored on a held-out quarter of the cells.

# %% tags=["hide-input"]
real = recorded("papalexi")
arms = real.groupby("arm").mean(numeric_only=True)
free, five = arms.loc["auto"], arms.loc["five_latents"]
ROWS = {
    "Latents": lambda arm: f"{arm.latents:.1f}",
    "Edges from all 25 knockouts": lambda arm: f"{arm.edges:.1f}",
    "Of the four, those with an edge to the main latent that move it the same way": (
        lambda arm: f"{arm.with_edge:.1f}"
    ),
    "Their edges to other latents": lambda arm: f"{arm.other_edges:.1f}",
    "The main latent's share of their squared shifts": lambda arm: f"{arm.share:.0%}",
    "Change in PSMB9 from its move": lambda arm: f"{np.expm1(arm.PSMB9):+.0%}",
    "Change in STAT1": lambda arm: f"{np.expm1(arm.STAT1):+.0%}",
}
lines = [f"| {name} | {cell(free)} | {cell(five)} |" for name, cell in ROWS.items()]
say("\n".join(["| Recorded | No settings | Five latents |", "|---|--:|--:|", *lines]))
gain = five.elbo - free.elbo
say(f"""
    With five latents, the held-out ELBO of a cell is {abs(gain):.1f} nats
    {"higher" if gain > 0 else "lower"} than with no settings.
""")
verdict(
    "Recorded: with no settings, at least three of the four share a latent", free.with_edge >= 3
)
verdict("Recorded: its move lowers both genes", max(free.PSMB9, free.STAT1) < 0)
verdict("Recorded: with five latents, the main one has under 80% of the shifts", five.share < 0.8)

# %% [markdown]
# With no settings, the library picks out the pathway's knockouts, and gets the direction of their
# effect right. That is less of a success than it looks. They are among the strongest knockouts in
# the screen, so a comparison of mean counts would pick them out too. And where the library counts
# only one latent, sharing it is no feat. Five latents make a real test, and **the prediction
# fails**: the four knockouts are spread over several latents.
#
# We do not know why. The knockouts may really differ: that of STAT1, for one, can lower its own
# count directly. Or the fault may be ours. With so few counts, a cell says little about its
# latents, and our encoder does not see the action. The [light tunnel](21_light_tunnel.ipynb#gap)
# shows how that can make the ELBO prefer a wrong graph.
#
# To regenerate the record, put the package's `lowmoi_example_data` into a file `cells.parquet`,
# with a column of counts for each gene, `knockout` (the target of the cell's most counted guide
# RNA) and `replicate`. Then run `mechsparse reproduce papalexi --data FOLDER`.
#
# ## Summary
#
# - A screen is the action setting with one-hot actions. Counts need their own likelihood, which
#   takes the library size as given.
# - A perturbation with several targets breaks action variability, and a wrong basis can then be the
#   sparsest. Many perturbations with few targets each make that unlikely.
# - On simulated screens, the method finds the latents, with little mixing left.
# - On one real screen, it finds the strongest knockouts, but does not keep their pathway in one
#   latent when it has several.
#
# ## Exercises
#
# ### Exercise 1 (paper)
#
# <span id="exercise-1"></span>A count $x$ is Poisson with mean $m w$, where $w$ varies between
# cells with mean 1 and variance $\phi$. (If $w$ has a gamma law, $x$ is negative binomial.) Find
# the variance of $x$. How precisely can one gene measure $\log m$, if we count ever more of the
# RNA?
#
# <details><summary>Solution</summary>
#
# Given $w$, the mean and the variance are both $m w$. The law of total variance adds the mean of
# the one to the variance of the other, which gives $m + \phi m^2$. The relative error of $x$ has
# the variance $1/m + \phi$, and for small errors so has $\log x$. Counting more removes only the
# first term. Beyond $m \approx 1/\phi$, it is better to measure more genes.
#
# </details>
#
# ### Exercise 2 (code)
#
# <span id="exercise-2"></span>Imitate a cheaper experiment: keep each counted molecule of the
# held-out cells with probability 0.1, and then 0.01. Encode those cells with the same model.
# Predict from [Exercise 1](#exercise-1) which of the two steps loses more.
#
# <details><summary>Solution</summary>
#
# A gene has about 70 counts on average, and $\phi = 0.1$. So the variance $1/m + \phi$ goes from
# about 0.11 to 0.24, and then to 1.5. The first tenfold saving doubles the noise, and the second
# multiplies it by six. The encoder was trained on the full counts, so a new fit might lose less.
#
# </details>

# %% tags=["solution"]
mcc = [scores.mcc]
for kept in (0.1, 0.01):
    x = rng.binomial(test.x.astype(int), kept)
    mcc.append(evaluate(test.z, model.transform(x), screen.graph).mcc)
first, second = -np.diff(mcc)
verdict("Both steps lose, and the second loses more", 0 < first < second)

# %% [markdown]
# ### Exercise 3 (open)
#
# <span id="exercise-3"></span>You may design the screen. Would several doses of each perturbation
# restore action variability? Would giving cells two perturbations at once?
#
# <details><summary>Solution</summary>
#
# Only if they change the *direction* of the shift. A dose that scales the whole shift still spans
# one dimension. If each target has a response curve of its own, and the curves are linearly
# independent, then $k$ doses can span $k$ targets. Pairs add nothing if their shifts simply add up,
# since a perturbation then has the same effect beside every partner. They help if the effects
# interact. The doses must be coded as levels of one action, as in the
# [light tunnel](21_light_tunnel.ipynb), or each would be a one-hot action again.
#
# </details>
