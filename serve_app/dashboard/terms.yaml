# Every word that the pages use in a sense of their own. `term(NAME)` in a template explains it on the spot.

Outcomes:
  small: The cheap model answered, and the gates accepted its answer.
  shepherded: The cheap model's answer was accepted after a hint, which is the opening of the strong model's answer.
  large: The strong model answered, either at once or because the cheap answer was refused.
  pinned: One model answered with no cascade, as when the caller names it.
  degraded: A cheap answer was served though the gates had not accepted it, because the strong model failed or time ran out.
  cached: The response cache answered, and no model was called.
  failed: The caller got an error, and no answer.
  cancelled: The caller left before the answer was complete.

States:
  proving: Callers get the strong model while shadows test whether cheap answers are good enough.
  live: Callers get cheap answers that pass the checks, and a random share of them is audited.
  resting: Callers get the strong model, because cheap answers are not good enough or would not pay. Some shadows go on.
  cascade: Callers get cheap answers that pass the gates, and none is audited.
  in shadow: Callers get the strong model, and every request also tries the cheap one, only to measure it.
  strong only: Callers always get the strong model, as its settings say.
  switched off: The kill switch sends its requests straight to the strong model.
  removed: It has requests on record, but is no longer in the config.

Quality:
  loss: How much more often a served answer is worse than the strong model's than it is better. The two figures after it are the least and the most that it may be, each with 95% confidence.
  limit: The most loss that a kind may have, which is its max_loss setting.
  within limit: The loss is within the limit, with 95% confidence.
  over limit: Comparisons show that cheap answers are worse than the kind's limit allows. Callers get them only while it is live.
  may be over: So far it looks over the limit, but there are too few comparisons to be sure.
  not yet known: There are too few comparisons to say whether the loss is within the limit.
  unchecked: No answer is compared with the strong model's, so the loss is unknown.
  unmeasurable: The judge fails its controls or gives no verdicts, so the loss is unknown.
  not at risk: It serves no cheap answers, so there is no loss to measure.
  disagreement: The share of accepted answers that plainly differ from the strong model's, of those that need no judge.
  shadow: After the strong model has answered, asking the cheap one too, to compare the two. The caller never sees it.
  audit: After a cheap answer was served, asking the strong model too, to compare the two.
  judge: A model that reads two answers, blind and in both orders, and says which is better.

Money:
  saved: What the strong model alone would have cost, less everything that was spent, the checking of quality included.
  strong model alone: What the same requests would have cost, sent straight to the strong model. It is estimated where that model did not run.
  checking quality: Shadows, audits and the judge's verdicts.
  estimated: The provider did not report these calls' tokens, so they were counted here.
  escalated: The share of requests that tried the cheap model first, and then needed the strong one for a hint or a whole answer.
  break-even: Asking the cheap model first saves money only while fewer than this share of requests escalate. Above it, the wasted cheap calls cost more than the accepted ones save.
  rescued: The share of hints after which the cheap model's answer was accepted.

The gateway:
  kind: A class of request with its own models, gates and limit. Callers choose it by the name that they send as the model.
  gate: A check on a cheap answer, such as that it fits its schema. An answer that one refuses goes on to the strong model.
  bucket: How hard the prompt looked. It only splits the statistics.
  kill switch: Sends a kind's requests straight to the strong model, and stops its shadows, on every Router.
  latency: Half of the requests took no longer than p50, 95% no longer than p95, and 99% no longer than p99.
