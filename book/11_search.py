# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # A shortcut: search for the sparsest basis
#
# The poster's method trains networks and masks together, and leaves it to their gradients to bring
# the latents into place. That is slow, and on dense graphs it often gets stuck. The library's
# default fit takes a shortcut, which is **this book's own and not on the poster**. Here we carry it
# out by hand on the garden. Then we take its parts away one at a time, and ask an awkward question:
# once we have the shortcut, do the masks still do anything?
#
# **Prerequisites.** The [constraint](06_constraint.ipynb), the
# [theorem](09_theorem.ipynb#theorem) and the [scores](10_metrics.ipynb#r-con).
# [Notation](notation.md) lists the symbols.
#
# **Running time.** About half a minute on one core. The garden is computed live. The last section
# is *recorded*, as is the table of budgets: `mechsparse reproduce` regenerates the studies `parts`,
# `poster_parts`, `ablations` and `auto`.

# %% tags=["parameters"]
seed = 0  # draws the sensors, the samples and the training
steps = 250  # of the one fit
device = "cpu"

# %%
from copy import deepcopy

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from sklearn.decomposition import PCA

from mechsparse import Graph, MechanismSparsity, plots, theory
from mechsparse.data import Problem, graphs
from mechsparse.data.scene import ACTION_NAMES, GRAPH, NAMES, Scene
from mechsparse.estimator.recipes import recipe
from mechsparse.metrics import evaluate
from mechsparse.notebook import say, show, verdict
from mechsparse.search import cut_to_budget, edge_values, sparsest_basis
from mechsparse.search.budget import budget_path, choose_budget
from mechsparse.search.regression import Transitions, regress
from mechsparse.search.sensitivities import effects, jacobians
from mechsparse.studies.records import recorded
from mechsparse.training import PRESETS, Constraint

plots.use_style()

# %% [markdown]
# ## The proof as an algorithm
#
# The proof has two halves, and only the second mentions sparsity. So we can do them in turn.
#
# 1. **Fit with no sparsity.** By [Lemma 2](09_theorem.ipynb#lemma-2), an exact fit has the true
#    latents up to a linear map.
# 2. **Search for that map.** Each invertible matrix $B$, which we call a *basis*, gives new latents
#    $Bz$. By Lemmas [4](09_theorem.ipynb#lemma-4) and [5](09_theorem.ipynb#lemma-5), those with
#    independent noise and the fewest edges have the true graph.
# 3. **Cut the graph.** In the new latents, drop the least useful edges until the budget is met.
#
# The gain is in step 2. It has one small matrix to find, and no network to train.
#
# | Part of the default fit | Whose |
# |---|---|
# | The model, the ELBO, the masks and the constraint | The poster's |
# | The theorem that the sparsest model is consistent with the truth | The poster's |
# | The linear start, the search, the cut and the choice of budget | Ours |
# | Small networks that train quickly | Our choices, from known parts |
#
# ## Step 1: fit with no sparsity
#
# <span id="start"></span>Networks need not spend their first steps on what linear algebra can tell
# them. We start the encoder as the leading principal components of the observations, and the
# decoder as its inverse. This is the *linear start*. The transition starts as a least-squares fit.
# At first it is *dense*: one network, in which every latent may read every parent, so that no basis
# is favoured.

# %%
scene = Scene(seed=seed)
train, held_out, test = (scene.sample(20_000, seed=k) for k in range(3))

settings = {"steps": steps, "device": device, "random_state": seed}
free = MechanismSparsity(4, max_edges=None, **settings)
free.fit(train.x, actions=train.actions)
z_free = free.transform(test.x[:, 0])

# %% tags=["hide-input"]
z_true = test.z[:, 0]
linear = evaluate(z_true, PCA(4).fit(train.x[:, 0]).transform(test.x[:, 0]), GRAPH)
before = evaluate(z_true, z_free, GRAPH)
verdict("The fit has the latents up to a linear map ($R$ above 0.98)", before.r > 0.98)
verdict("They are still mixed ($R_\\text{con}$ below 0.95)", before.r_con < 0.95)

# %% [markdown]
# The true latents serve only for scores, on the `test` sample. No step of the recipe sees them.
#
# ## Step 2: search for the basis
#
# <span id="basis-search"></span>At many pasts, we record the Jacobian $J$ of the transition's mean,
# and the matrix $D$ of the changes that each action makes to that mean. By the chain rule, the
# latents $Bz$ have the Jacobian $BJB^{-1}$ and the effects $BD$. So trying a basis costs a few
# matrix products. Call the mean square of an entry, over the pasts, the *energy* $e_{ij}$ of that
# edge. An edge is absent when its energy is zero.


# %%
def energies(B, J, D):
    """Rows are children. Columns are past latents, then actions."""
    return torch.cat([B @ J @ B.inverse(), B @ D], dim=-1).square().mean(0)


# %% [markdown]
# ### A count with a gradient
#
# We would like to minimise the number of energies above zero. But that number is the same for
# almost every basis, and drops only where the basis is exactly right. So we count smoothly. With a
# small *floor* $e_0$, each edge adds
#
# $$
# 1 + \frac{1}{\log 30} \log \frac{e_{ij} + e_0}{e_{ij} + 30\, e_0} .
# $$
#
# This is 0 for an absent edge, and levels off at 1 for an energy well above 30 floors. So
# weakening an edge that must stay earns nothing.


# %%
def smooth_count(e, floor):
    return (1 + ((e + floor) / (e + 30 * floor)).log() / np.log(30)).sum()


# %% [markdown]
# To see it work, take two latents that each follow their own past, which makes two edges. We rotate
# them by a secret angle, and then try every angle that might undo it.


# %% tags=["hide-input"]
def rotation(degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return torch.tensor([[cos, -sin], [sin, cos]])


rng = np.random.default_rng(seed)
secret, angles = rng.integers(25, 66), np.arange(91)
planted = theory.jacobians(Problem(graphs.diagonal(2)).mean, rng.normal(size=(500, 2)))
planted = rotation(-secret) @ torch.tensor(planted) @ rotation(secret)
tried = [energies(rotation(angle), planted, torch.zeros(500, 2, 0)) for angle in angles]

fig, ax = plt.subplots(figsize=(6.4, 3.4))
ax.plot(angles, [(e > 1e-12).sum() for e in tried], ".", color="0.3", label="exact count")
lowest = []
for floor, style in [(1e-2, "-"), (1e-3, "--"), (1e-4, ":")]:
    counts = [smooth_count(e, floor) for e in tried]
    ax.plot(angles, counts, style, label=f"floor {floor:g}")
    lowest.append(np.argmin(counts))
ax.set(xlabel="angle of the basis (degrees)", ylabel="edges", yticks=[2, 3, 4])
fig.legend(loc="outside upper center", ncols=4, columnspacing=1, handletextpad=0.4)
show(
    fig,
    alt="Against the angle of the basis, the exact count is four except at one angle, where it is "
    "two. Three smooth counts slope down to that angle, more sharply for a lower floor.",
)
verdict("Each smooth count is lowest at the secret angle", np.abs(lowest - secret).max() <= 1)

# %% [markdown]
# A high floor gives a wide valley, and a low one is closer to the true count. So `sparsest_basis`
# follows the gradient while it lowers the floor. With more latents there are local minima, so it
# runs from several random bases and keeps the best.
#
# It needs one more term. The model's noise is independent, and the theorem relies on that. A basis
# can keep the means sparse and yet correlate the noise, as we shall see
# [with actions](13_actions.ipynb#shear). So the search also pays for any correlation between the
# transition's errors. That keeps $B$ invertible too, since two equal rows would have equal errors.
#
# ### On the garden
#
# The search is given $J$, $D$ and two covariances. It is not told the number of edges.

# %%
vae = deepcopy(free.model_).cpu()
past, now = map(torch.tensor, free.transitions(train.x, train.actions))
J = jacobians(vae.transition, vae.parents, past)[:, 0]  # (n, 4, 4)
D = effects(vae.transition, vae.parents, past)  # (n, 4, 2)
errors = now - vae.transition(past).detach()

torch.manual_seed(seed)
B = sparsest_basis(J, D, covariance=past[:, :4].T.cov(), noise=errors.T.cov())
z_searched = z_free @ B.numpy().T

# %% tags=["hide-input"]
after = evaluate(z_true, z_searched, GRAPH)
fig, axes = plt.subplots(2, 2, figsize=(6.4, 5.4), width_ratios=[3, 2])
stages = [("Before", torch.eye(4), before), ("After", B, after)]
for (left, right), (name, basis, scores) in zip(axes, stages, strict=True):
    strengths = energies(basis[scores.match.tolist()], J, D).sqrt()
    columns = [*"0123", *ACTION_NAMES]
    plots.matrix(strengths, left, f"{name}: root energies", "parent", "child", limit=1)
    left.set_xticks(range(6), columns)
    mask = GRAPH.consistency_mask()
    plots.mixing_matrix(scores.mixing, right, f"{name}: mixing $|C|$", mask=mask, names=NAMES)
    right.set_ylabel("")
show(
    fig,
    alt="Before the search, the edges' energies and the mixing are both spread over their "
    "matrices. After it, many energies are near zero, and only the ball's coordinates are mixed.",
)
verdict("After the search, $R_\\text{con}$ is above 0.97", after.r_con > 0.97)

# %% [markdown]
# One matrix has separated the tree, the robot and the ball. The ball's two coordinates are twins,
# so no count of edges can choose between their rotations.
#
# Three refinements serve harder problems.
#
# - **A second search.** If two children respond to a parent almost alike, their difference has an
#   edge so faint that it counts as absent, and the search prefers it to the truth. So over time we
#   also count, for each parent, the *directions* in which it moves the next latents, which no
#   blending of children can change. A second search leans on that count, and on uncorrelated
#   latents in the first frame. The sparser result wins.
# - **Undriven latents.** With actions alone, the search would make a latent that nothing drives
#   into a copy of a driven one. So directions that the actions hardly move are set aside first.
# - **Short time steps.** These make every edge faint, so each energy is measured against how far
#   its child moves in a step.
#
# ## Step 3: cut the graph
#
# <span id="cut"></span>No learned energy is exactly zero, so we still have to choose a graph. We
# treat the new latents as data, and fit one small network for each, with every edge on. Then we
# switch off each edge in turn. If that multiplies its child's squared error by $k$, the edge is
# worth $\tfrac12 \log k$ nats a transition.
#
# The *cut* drops the edges that are worth least, until the budget is met. It measures again after
# every few, since an edge's worth depends on which others remain. For now, **the budget is the true
# number of edges**.


# %%
def in_basis(B, sample):
    past, now = map(torch.tensor, free.transitions(sample.x, sample.actions))
    z, a = past.split([4, 2], dim=1)
    return Transitions(torch.cat([z @ B.T, a], dim=1), now @ B.T)


def refit_and_cut(data, budget):
    vae.transition.mechanisms.restart()
    regress(vae.transition, every_edge, data, steps=200, rate=0.02)
    return cut_to_budget(vae.transition, *data, every_edge, budget)


every_edge, seen = torch.ones(4, 6), in_basis(B, train)
unsearched = refit_and_cut(in_basis(torch.eye(4), train), GRAPH.n_edges)
searched = refit_and_cut(seen, GRAPH.n_edges)
worth = edge_values(vae.transition, *seen, every_edge)


# %% tags=["hide-input"]
def aligned(cut, scores):
    return Graph.from_adjacency(cut.numpy()).permuted(scores.match)


def wrong_edges(cut, scores):
    return int((aligned(cut, scores).adjacency != GRAPH.adjacency).sum())


fig, axes = plt.subplot_mosaic("ww;ab", figsize=(6.4, 5.2), height_ratios=[1, 1.1])
true_edge = GRAPH.permuted(np.argsort(after.match)).adjacency.ravel() == 1
values, order = worth.flatten().sort(descending=True)
for label, colour, marker, kind in [("true", "blue", "o", True), ("false", "red", "x", False)]:
    (at,) = np.nonzero(true_edge[order] == kind)
    axes["w"].plot(at + 1, values[at], marker, color=plots.COLORS[colour], label=f"{label} edge")
axes["w"].axvline(GRAPH.n_edges + 0.5, ls="--", color="0.4", lw=1, label="budget")
axes["w"].set(xlabel="edges, from most useful to least", ylabel="worth (nats)")
axes["w"].legend()
for key, title, cut, scores in [
    ("a", "Cut alone", unsearched, before),
    ("b", "Search, then cut", searched, after),
]:
    title = f"{title} (SHD {wrong_edges(cut, scores)})"
    names = {"names": NAMES, "action_names": ACTION_NAMES}
    plots.graph_matrix(aligned(cut, scores), axes[key], title, truth=GRAPH, **names)
    axes[key].set(xlabel="", ylabel="")
show(
    fig,
    alt="Top: after the search, true edges are worth about a nat each, and false ones almost "
    "nothing. Bottom: the graph that is cut without the search has wrong edges, and the one that "
    "is cut after it matches the garden's.",
)
verdict("Search and cut come within two edges of the truth", wrong_edges(searched, after) <= 2)
verdict("The cut alone does worse", wrong_edges(unsearched, before) > wrong_edges(searched, after))

# %% [markdown]
# A cross marks a false edge, and a ring a missing one. The left graph breaks the recipe on purpose,
# by leaving out the search. A cut can only remove edges, and among mixed latents there are none to
# spare. Here are the stages together, scored on the test sample.

# %% tags=["hide-input", "nbval-ignore-output"]
say(f"""
    | Live, after | $R$ | $R_\\text{{con}}$ | SHD of its cut |
    |---|--:|--:|--:|
    | Principal components | {linear.r:.3f} | {linear.r_con:.3f} | |
    | The fit with no sparsity | {before.r:.3f} | {before.r_con:.3f} | \
{wrong_edges(unsearched, before)} |
    | The search | {after.r:.3f} | {after.r_con:.3f} | {wrong_edges(searched, after)} |
""")

# %% [markdown]
# The fit raises $R$. The search cannot, since it is linear, but it raises $R_\text{con}$ to meet
# it. **We have not drawn a single mask.**
#
# ## Choosing the budget
#
# <span id="budget"></span>The poster takes its budget from the true graph, which a user does not
# have. But the last figure shows a way out. Losing a true edge costs something, and losing a false
# one costs almost nothing. So the held-out fit should rise with the budget until the true graph
# fits in, and then stop rising. We want that corner.
#
# The search does not depend on the budget, so we need no new fit of the encoder. And with the
# latents held still, the log-likelihood has one term for each, which depends on its parents alone.
#
# 1. Let each latent lose its least useful parent, refit briefly, and repeat until none is left.
#    This gives $\ell_i(k)$, the held-out log-likelihood of latent $i$ with $k$ parents.
# 2. Share each budget $\beta$ among the latents in the best way. We call this curve the *path*:
#
# $$
# V(\beta) = \max_{\sum_i k_i = \beta} \; \sum_i \ell_i(k_i).
# $$
#
# 3. Charge a small price $\alpha$ for each edge, and maximise $V(\beta) - \alpha\beta$.

# %%
path = budget_path(vae, seen, in_basis(B, held_out))
budget = choose_budget(path)

# %% tags=["hide-input"]
table = pd.DataFrame({"edges": range(len(path)), "held_out": path})
show(
    plots.budget_path(table, budget).figure,
    alt="The held-out fit that is lost under each budget, on a logarithmic scale. It falls from "
    "several nats at no edges to almost nothing at about eleven, where the choice is marked.",
)
verdict(f"The choice is within one of the true {GRAPH.n_edges}", abs(budget - GRAPH.n_edges) <= 1)

# %% [markdown]
# Why a price, when held-out data already punish needless parameters? Because learned latents are
# slightly distorted, and a false edge can help to undo that. Its gain is real, so more data would
# not remove it. For the same reason, $\ell_i$ treats errors below a tenth of a latent's variance as
# noise.
#
# This rule is `max_edges="auto"`. A whole fit applies it while the latents are still rough. As they
# sharpen, true edges gain more and false ones less, so near its end the fit also drops every edge
# that gains under twice the price.
#
# The rule is a heuristic, and will drop a true edge that is far weaker than the rest. So look at
# the path, which a fit keeps as `budget_path_`. A sharp corner is evidence of a sparse graph, and a
# gentle slope says that the choice was nearly arbitrary. Here is the rule on problems with ten
# latents. In `no_dependence`, the right graph is empty.

# %% tags=["hide-input"]
lines = ["| Recorded | True edges | Edges found, by seed |", "|---|--:|---|"]
for problem, runs in recorded("auto").groupby("problem", sort=False):
    found = ", ".join(map(str, runs.edges))
    lines.append(f"| `{problem}` | {runs.true_edges.iloc[0]} | {found} |")
say("\n".join(lines))

# %% [markdown]
# ## The whole fit
#
# <span id="schedule"></span>The default fit does all this part-way through its training, and then
# goes on. After the search it runs the poster's masks and constraint for a short while. They start
# from the cut's ranking: the edges within the budget are almost sure, the next few likely, and the
# rest unlikely. Then the likely edges are cut to the budget, and the graph is fixed.
#
# Training under a sparse graph removes some of the distortion that is left in the latents, and
# better latents give a better search. So every edge is switched on again, and the round is
# repeated, with a new choice of any automatic budget. A fit whose graph has settled may end early.

# %% tags=["hide-input"]
colours = {"dense": "grey", "every edge": "sky", "masks": "orange", "fixed graph": "blue"}
fig, ax = plt.subplots(figsize=(6.4, 2.6))
for row, name in enumerate(["default", "poster"]):
    config = PRESETS[name]
    phases = recipe(vae, config, Constraint(deepcopy(vae.transition.mask), budget, config))
    for phase in phases:
        span = phase.steps.start / config.steps, len(phase.steps) / config.steps
        ax.broken_barh([span], (row - 0.25, 0.5), fc=plots.COLORS[colours[phase.name]], ec="white")
    if config.basis_search:
        rounds = [phase for phase in phases if phase.name == "masks"]
        at = [phase.steps.start / config.steps for phase in [phases[1], *rounds[1:]]]
        ax.plot(at, [row - 0.36] * len(at), "v", color="0.15", label="search")
for name, colour in colours.items():
    ax.plot([], [], "s", ms=9, color=plots.COLORS[colour], label=name)
ax.set_yticks([0, 1], [f"{name}\n{PRESETS[name].steps:,} steps" for name in ["default", "poster"]])
ax.set(xlim=(0, 1), ylim=(1.4, -0.55), xlabel="share of the training")
fig.legend(loc="outside upper center", ncols=5, columnspacing=0.8, handletextpad=0.1)
show(
    fig,
    alt="Two timelines. The default starts with a dense transition, and then has several rounds of "
    "a search, a short stage of masks and a fixed graph. The poster's method has no search, and "
    "draws masks for most of its training.",
)

# %% [markdown]
# The lower bar is `config="poster"`, which we call *the poster's method*. It has no dense
# transition and no search, so the masks must find the basis. It does share our networks, our linear
# start and our final cut, and its bound falls twice: first to below the budget, which forces the
# latents to move, and then, with every edge on again, to the budget. For the authors' own sizes and
# schedule there is `config="authors"`.
#
# ### Small networks that train quickly
#
# <span id="networks"></span>The authors train 13 million weights for 300,000 steps. These choices
# let a fit run in about a minute on one core. None of them bears on the theorem.
#
# - **The posterior** has a [full covariance](04_elbo.ipynb#full-covariance), a mean that is
#   [corrected with the decoder](04_elbo.ipynb#corrected-mean), and
#   [antithetic draws](04_elbo.ipynb#antithetic).
# - **The basis is a part of the model.** The encoder and the decoder keep coordinates of their own,
#   and the latents are $B$ times those. So a search, or a gradient, changes one matrix and leaves
#   the reconstruction untouched. The posterior's entropy gains $\log \lvert\det B\rvert$; without
#   that term, a learner would be paid for shrinking its latents to a point.
# - **Sine units** in the mechanisms learn fast changes quickly. After a search they start afresh.
#   Some point along single parents, and some along the directions in which the transition curves.
# - **SOAP** ([Vyas et al., 2024](bibliography.md#vyas2024soap)) is the optimiser. It runs Adam in
#   axes that it fits to each weight matrix's gradients.
#
# [Departures](departures.md) lists every difference from the authors' settings.
#
# ## Which parts earn their place?
#
# <span id="parts"></span>To find out what a part is worth, remove it and fit again. This is called
# an *ablation*. All of these runs have ten latents, are scored on held-out data, and unless we say
# otherwise have **the true number of edges as their budget**.
#
# ### The masks and the search
#
# There are four ways to combine the two. All end with the cut. We try them on the poster's two
# problems and on the [twelve kinds of graph](15_graphs.ipynb) of the authors' later study, with the
# same data for each.

# %% tags=["hide-input"]
parts, poster_parts = recorded("parts"), recorded("poster_parts")
WAYS = {
    "poster_no_masks": ("Cut alone", "grey", "x"),
    "poster": ("Masks (the poster's method)", "orange", "s"),
    "no_masks": ("Search", "sky", "o"),
    "default": ("Search and masks (default)", "blue", "."),
}
shared = pd.concat([poster_parts, parts]).query("arm in @WAYS")
shared = shared[shared.groupby(["problem", "seed"]).arm.transform("size") == len(WAYS)]
shd = shared.pivot_table(index="problem", columns="arm", values="shd", sort=False)

fig, ax = plt.subplots(figsize=(6.4, 4.8))
lines = [r"| Recorded | Exact graph | Mean SHD | Mean $R_\text{con}$ |", "|---|--:|--:|--:|"]
for arm, (name, colour, marker) in WAYS.items():
    ax.plot(shd[arm], shd.index, marker, color=plots.COLORS[colour], ms=8, mew=1.5, label=name)
    runs = shared[shared.arm == arm]
    exact = f"{(runs.shd == 0).sum()}\xa0of\xa0{len(runs)}"
    lines.append(f"| {name} | {exact} | {runs.shd.mean():.1f} | {runs.r_con.mean():.3f} |")
ax.set(xlabel="wrong edges (SHD)")
ax.invert_yaxis()
ax.grid(axis="y", color="0.92")
fig.legend(loc="outside upper center", ncols=2)
show(
    fig,
    alt="Wrong edges on each problem, for four ways of fitting. The cut alone has many everywhere. "
    "Masks have few on sparse graphs and many on dense ones. The two ways with a search lie on top "
    "of each other, at or near zero.",
)
say("\n".join(lines))

# %% tags=["hide-input"]
both_ways = parts.pivot_table(index=["problem", "seed"], columns="arm", values=["shd", "r_con"])
fewer = both_ways.shd.no_masks - both_ways.shd.default
gain = (both_ways.r_con.default - both_ways.r_con.no_masks).mean()
say(f"""
    The two ways with a search were also recorded on further seeds and problems, which makes
    {len(fewer)} pairs of runs. The masks gave fewer wrong edges in {(fewer > 0).sum()} of them,
    more in {(fewer < 0).sum()}, and as many in {(fewer == 0).sum()}. On average they changed
    $R_\\text{{con}}$ by {gain:+z.3f}.
""")
mean = shd.mean()
verdict("Without a search, masks halve the wrong edges", mean.poster < mean.poster_no_masks / 2)
verdict("The search alone halves them again", mean.no_masks < mean.poster / 2)
verdict("After a search, masks save under half an edge on average", fewer.mean() < 0.5)

# %% [markdown]
# So the poster's method works: with nothing else to find the basis, masks do most of that job. But
# **after a search, the masks add nothing that we can measure**. The default's scores are evidence
# for the poster's theorem, and not for its way of training. That is why the next two chapters
# report both fits. The masks stay in the default as this book's subject; `Config(masks=False)`
# leaves them out.
#
# The finding has limits. These problems are clean, so the fit with no sparsity is nearly exact,
# which is just what the search needs. And we gave the masks little to do, by starting them from the
# cut's answer. The comparison also favours the search, which we tuned on all these families of
# graphs. The schedule of the poster's method was tuned on the poster's two alone.
#
# ### The other parts
#
# First come the refinements, each on the problems to which it applies. We count the runs whose SHD
# is worse, or better, without it.

# %% tags=["hide-input"]
REFINEMENTS = {
    "no_rival": "The second search",
    "no_idle": "Setting undriven latents aside",
    "no_aim": "Units along the curves",
}
lines = ["| Recorded, without | Runs worse | Better | Largest rise in SHD |", "|---|--:|--:|---|"]
for arm, name in REFINEMENTS.items():
    rise = (both_ways.shd[arm] - both_ways.shd.default).dropna()
    worst = f"{rise.max():.0f}, on `{rise.idxmax()[0]}`"
    lines.append(f"| {name} | {(rise > 0).sum()} / {len(rise)} | {(rise < 0).sum()} | {worst} |")
say("\n".join(lines))

# %% [markdown]
# Then the rest, on the problem of the poster's Table 1.
# Each row is a mean over seeds. *No search* keeps the default's short schedule. The last row has no
# budget at all: its masks pay a [fixed price](06_constraint.ipynb#penalty) for each edge.

# %% tags=["hide-input"]
CHANGES = {
    "default": "The default",
    "no_search": "No search",
    "no_correction": "No corrected mean",
    "adam": "Adam for SOAP",
    "diagonal": "A diagonal posterior",
    "penalty": "A price for the budget",
}
means = recorded("ablations").groupby("arm")[["shd", "r_con", "r"]].mean().loc[list(CHANGES)]
lines = [r"| Recorded | SHD | $R_\text{con}$ | $R$ |", "|---|--:|--:|--:|"]
for row in means.itertuples():
    lines.append(f"| {CHANGES[row.Index]} | {row.shd:.1f} | {row.r_con:.3f} | {row.r:.3f} |")
say("\n".join(lines))
change = (means - means.loc["default"]).drop("default").rename(index=CHANGES)
slight = change.index[(change.shd.abs() < 1) & (change.r_con.abs() < 0.003)]
say(f"""
    The graph suffers most in the row *{change.shd.idxmax()}*, and $R$ in *{change.r.idxmin()}*.
    Within one edge of the default, and 0.003 in $R_\\text{{con}}$:
    {"; ".join(f"*{name}*" for name in slight) or "no row"}.
""")

# %% [markdown]
# An ablation flatters the default, whose other settings were tuned with every part in place. It
# shows what a part is worth in a fit of this length, and not that the part is needed: the authors
# have none of ours. A few seeds can reveal a large effect, and cannot rule out a small one. We have
# no recorded ablation of the linear start, the antithetic draws or the repeated rounds.
#
# ## Summary
#
# - The two halves of the proof can be run in turn: fit with no sparsity, then search for the basis
#   with the fewest edges. A cut then gives the graph. This recipe is ours.
# - A smooth count gives the search a gradient, and independent noise settles what counts cannot.
# - Without the truth, take the budget at the corner of the held-out fit.
# - The poster's masks can find the basis by themselves, though less reliably on dense graphs.
#   After a search, we measure no gain from them.
#
# ## Exercises
#
# ### Exercise 1 (paper)
#
# Two latents have the linear mean $Az$, with $A = \begin{pmatrix} 0.6 & 0.3 \\ 0.3 & 0.6
# \end{pmatrix}$. The first frame is standard normal, and the noise is independent, with equal
# variances. What does a perfect search return? Which assumption of the theorem has failed?
#
# <details><summary>Solution</summary>
#
# The Jacobian is $A$ at every past. It is symmetric, so a rotation makes it diagonal: the sum and
# the difference of the latents, divided by $\sqrt 2$, shrink by 0.9 and by 0.3. A rotation keeps
# the noise independent, so the search returns this basis, with two edges where the truth has four.
# It has done its job, but [time variability](09_theorem.ipynb#a2) fails, and the sparsest model is
# not the true one. One basis can put zeros in one matrix. It is the *variety* of Jacobians that
# leaves only the true zeros.
#
# </details>
#
# ### Exercise 2 (code)
#
# Cut the garden's graph to a budget that is three too small, and to one that is three too large.
# How many true edges does each keep? Does either mistake change the latents?

# %% tags=["solution"]
for wrong in (GRAPH.n_edges - 3, GRAPH.n_edges + 3):
    cut = cut_to_budget(vae.transition, *seen, every_edge, wrong)
    graph = Graph.from_adjacency(cut.numpy()).permuted(after.match)
    kept = (graph.adjacency * GRAPH.adjacency).sum()
    print(f"budget {wrong}: {kept} true edges")

# %% [markdown]
# <details><summary>Solution</summary>
#
# True edges rank above false ones, so the tight graph has only true edges, and the loose one has
# them all. The latents are the same in both, because the search never saw the budget. In a whole
# fit they would go on training under the wrong graph; [a later chapter](16_limits.ipynb) tries it.
#
# </details>
#
# ### Exercise 3 (open)
#
# Design a problem on which masks might add something to the search. Then compare the default with
# `config=Config(masks=False)` over several seeds.
#
# <details><summary>Solution</summary>
#
# The search is linear, and trusts a transition that was fitted with every edge. So look where that
# fit is poor: few samples, many latents, or a mixing that is hard to undo. Masks act on the encoder
# too, so they can make changes that no matrix can. But so does training under a fixed graph, which
# both fits have. A fair test may need a longer stage of masks than the default's, set by
# `second_descent_from` and `freeze_at`. Choose any such setting on some seeds, and report others.
#
# </details>
