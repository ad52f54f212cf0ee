"""One update of both players, from a batch that may come in parts and on several processes."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
from pytorch_lightning.core.optimizer import LightningOptimizer
from torch import Tensor, nn

from inpaint_zoo.inpainter import blank
from inpaint_zoo.judgement import Disguise
from inpaint_zoo.layers.recomputation import recomputing
from inpaint_zoo.losses.adversarial import AdversarialLoss
from inpaint_zoo.losses.base import Loss, Regularizer, Step, Term
from inpaint_zoo.models import ranks
from inpaint_zoo.models.guard import Guard
from inpaint_zoo.randomness import Noise
from inpaint_zoo.schedules import current

if TYPE_CHECKING:
    from inpaint_zoo.models.gan import InpaintingGAN

GENERATOR, DISCRIMINATOR = 0, 1
_NAMES = ("generator", "discriminator")


class Update:
    """`logged` holds the means, over parts and processes, of all that was computed."""

    def __init__(self, model: "InpaintingGAN", batch: Mapping[str, Any]) -> None:
        self.model, self.batch = model, batch
        self.games: dict[str, AdversarialLoss] = self._active(AdversarialLoss)
        regularizers = self._active(Regularizer) if self.games else {}
        self.eager = {name: term for name, term in regularizers.items() if term.interval == 1}
        self.due = {
            name: term
            for name, term in regularizers.items()
            if term.interval > 1 and model.progress.steps % term.interval == 0
        }
        is_warming_up = self.games and model.progress.share < model.discriminator_warm_up
        self.losses = {} if is_warming_up else self._active(Loss)
        self.logged: dict[str, Tensor] = {}
        self._sums: dict[str, Any] = defaultdict(float)

    def run(self) -> bool:
        """Return False if nothing was changed, because the step was not finite."""
        model = self.model
        statistics = ranks.running_statistics(model.generator, model.discriminator)
        guard = Guard(statistics)
        # Both players' gradients come from one pass through each network, so both are taken
        # before either network changes.
        steps = [self._accumulate(part) for part in self._parts()]
        players = [GENERATOR, DISCRIMINATOR] if self.games else [GENERATOR]
        if is_finite := self._agree(players):
            if self.games:
                self._apply(DISCRIMINATOR)
                self._regularize_lazily(steps)
            ranks.average_(filter(Tensor.is_floating_point, statistics))
        else:
            guard.undo()
            model.zero_grad()
        self._apply(GENERATOR)  # Even with no gradient, as Lightning counts steps by this call.
        return is_finite

    def _parts(self) -> list[tuple[Tensor, Tensor, Any]]:
        images, masks, seeds = (
            self.batch["image"],
            self.batch["mask"].float(),
            self.batch.get("seed"),
        )
        size = -(-len(images) // self.model.accumulate)
        parts = (slice(start, start + size) for start in range(0, len(images), size))
        return [(images[p], masks[p], None if seeds is None else seeds[p]) for p in parts]

    def _accumulate(self, part: tuple[Tensor, Tensor, Any]) -> Step:
        """Add one part's gradients, and return its step without the graph."""
        model, (real, mask, seeds) = self.model, part
        noise = Noise(real, seeds)
        saving = recomputing(model.generator) if model.checkpoint_activations else nullcontext()
        with torch.set_grad_enabled(bool(self.losses)), saving:
            raw = model.generator(blank(real, mask > 0.5), mask, noise)
        augmentation = model.discriminator_augmentation if self.games else None
        disguise = (augmentation and augmentation(noise)) or Disguise()
        step = Step(real, raw, mask, noise, model.discriminator, model.judged, disguise)

        loss = self._weighted_sum(self.losses, step)
        self._record("loss/generator", loss, step)
        self._backward(loss, step, model.generator, retain_graph=bool(self.games))
        if model.discriminator is not None and self.games:
            loss = torch.stack(
                [game.discriminator_loss(step) for game in self.games.values()]
            ).sum()
            boundary = next(iter(self.games.values())).boundary(step)
            self._record("loss/discriminator", loss, step)
            self._record("logits/real", step.on_real.logits.mean(), step)
            self._record("logits/fake", step.on_fake.logits.mean(), step)
            self._record("logits/real_sign", (step.on_real.logits - boundary).sign().mean(), step)
            self._backward(loss, step, model.discriminator)
            penalty = self._weighted_sum(self.eager, step, model.discriminator)
            self._backward(penalty, step, model.discriminator)
        return replace(step, raw=raw.detach())

    def _regularize_lazily(self, steps: list[Step]) -> None:
        discriminator = self.model.discriminator
        assert discriminator is not None
        for name, term in self.due.items():
            for step in steps:
                penalty = self._weighted_sum({name: term}, step, discriminator)
                self._backward(term.interval * penalty, step, discriminator)
            if self._agree([DISCRIMINATOR]):
                self._apply(DISCRIMINATOR)
            else:
                discriminator.zero_grad()
                self.model.report_skipped(f"The {name} update")

    def _agree(self, players: list[int]) -> bool:
        """Average gradients and records over the processes, and tell whether all are finite."""
        gradients = {
            _NAMES[player]: [
                w.grad for w in self._network(player).parameters() if w.grad is not None
            ]
            for player in players
        }
        records, self._sums = dict(self._sums), defaultdict(float)
        ranks.average_([*records.values(), *(g for some in gradients.values() for g in some)])
        for name, some in gradients.items():
            if some:
                records[f"gradient_norm/{name}"] = nn.utils.get_total_norm(some)
        self.logged = records | self.logged
        return bool(torch.stack(list(records.values())).isfinite().all())

    def _apply(self, player: int) -> None:
        model, optimizers = self.model, self.model.optimizers()
        wrapped = optimizers[player] if isinstance(optimizers, list) else optimizers
        assert isinstance(wrapped, LightningOptimizer)
        settings = (model.generator_optimizer, model.discriminator_optimizer)[player]
        settings.prepare_step(wrapped.optimizer, model.progress)
        # Lightning counts every step of a wrapped optimiser, and `max_steps` should count batches.
        (wrapped.optimizer if player else wrapped).step()
        wrapped.optimizer.zero_grad()
        torch.clear_autocast_cache()  # It would go on serving casts of the old weights.

    def _weighted_sum(self, terms: Mapping[str, Term], step: Step, *more: object) -> Tensor:
        total = torch.zeros((), device=self.model.device)
        for name, term in terms.items():
            value = term(step, *more)
            self._record(f"loss/{name}", value, step)
            total = total + current(term.weight, self.model.progress) * value
        return total

    def _backward(
        self, loss: Tensor, step: Step, network: nn.Module, retain_graph: bool = False
    ) -> None:
        if loss.requires_grad:
            trainable = [weight for weight in network.parameters() if weight.requires_grad]
            unsynced = getattr(self.model.trainer.strategy, "block_backward_sync", nullcontext)
            with unsynced():
                share = loss * self._share(step)
                self.model.manual_backward(share, inputs=trainable, retain_graph=retain_graph)

    def _record(self, key: str, value: Tensor, step: Step) -> None:
        self._sums[key] += value.detach().float() * self._share(step)

    def _share(self, step: Step) -> float:
        return len(step.real) / len(self.batch["image"])

    def _network(self, player: int) -> nn.Module:
        return self.model.get_submodule(_NAMES[player])

    def _active(self, kind: type[Any]) -> dict[str, Any]:
        terms, progress = self.model.terms(kind), self.model.progress
        return {name: term for name, term in terms.items() if current(term.weight, progress)}
