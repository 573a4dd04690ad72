# Scoring with TAM, where P(k) is proportional to exp(B[k] * theta + (A %*% xsi)[k]).

NOT_CONVERGED <- 1

argument_names <- function() c(names(formals(TAM::tam.mml.wle2)), "nodes")

# TAM sizes a model by its data, so made-up rows that show every category follow the real ones.
# They cannot move a score, because every parameter and the prior are fixed.
fixed_model <- function(items, answers, means, sd, nodes) {
  shape <- dim(items$slopes)
  extra <- outer(seq_len(shape[2]), items$categories, `%%`)
  resp <- rbind(answers, extra)
  colnames(resp) <- paste0("item", seq_len(shape[1]))
  steps <- which(!is.na(items$slopes) & col(items$slopes) > 1)
  A <- array(ifelse(is.na(items$slopes), NA, 0), c(shape, length(steps)))
  A[steps + prod(shape) * (seq_along(steps) - 1)] <- -1
  dimnames(A) <- list(colnames(resp), NULL, paste0("step", seq_along(steps)))
  B <- array(ifelse(is.na(items$slopes), 0, items$slopes), c(shape, 1))
  fixed <- list(
    resp = resp, A = A, xsi.fixed = cbind(seq_along(steps), -items$intercepts[steps]),
    Y = cbind(mean = c(means, seq_len(shape[2]))), beta.fixed = cbind(1:2, 1, 0:1),
    beta.inits = cbind(1:2, 1, 0:1), variance.fixed = cbind(1, 1, sd^2), variance.inits = matrix(sd^2),
    item.elim = FALSE, verbose = FALSE, control = list(nodes = nodes, maxiter = 2)
  )
  if (all(items$lower == 0)) return(do.call(TAM::tam.mml, c(fixed, list(B = B))))
  guessing <- list(
    guess = items$lower, E = array(B, c(shape, 1, 1)), gammaslope = 1, gammaslope.fixed = cbind(1, 1)
  )
  do.call(TAM::tam.mml.3pl, c(fixed, guessing))
}

score_eap <- function(items, answers, priors, nodes) {
  people <- fixed_model(items, answers, priors[, 1], priors[1, 2], nodes)$person[seq_len(nrow(answers)), ]
  cbind(people$EAP, people$SD.EAP, 0)
}

# TAM does not say who ran out of iterations. One iteration fewer shows whose last step was still too large.
score_mode <- function(items, answers, arguments) {
  model <- fixed_model(items, NULL, numeric(), 1, seq(-6, 6, length.out = 21))
  given <- modifyList(as.list(formals(TAM::tam.mml.wle2)[c("Msteps", "convM")]), arguments)
  rows <- answers[c(1, seq_len(nrow(answers))), , drop = FALSE] # TAM needs two
  run <- function(given) do.call(TAM::tam.wle, c(list(model, score.resp = rows, progress = FALSE), given))[-1, ]
  scores <- run(given)
  last_step <- abs(scores$theta - run(modifyList(given, list(Msteps = max(given$Msteps - 1, 0))))$theta)
  cbind(scores$theta, scores$error, NOT_CONVERGED * (!is.na(last_step) & last_step >= given$convM))
}

score <- function(items, answers, priors, arguments) {
  if (!is.null(arguments$nodes)) return(score_eap(items, answers, priors, arguments$nodes))
  # TAM gives NA for a row with no answers, and fails if there are no others.
  if (all(is.na(answers))) cbind(matrix(NA_real_, nrow(answers), 2), 0) else score_mode(items, answers, arguments)
}
