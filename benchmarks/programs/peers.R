# The R programs, and their side of the exchange with benchmarks/contest.py.
# Each task prepares a `run`, which is timed, and a `describe`, which is not.

arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
settings <- jsonlite::fromJSON(arguments[2])
problem <- jsonlite::fromJSON(file.path(folder, "problem.json"))
items <- problem$items
read_numbers <- function(name, size) {
  path <- file.path(folder, name)
  readBin(path, "integer", file.size(path) / size, size = size)
}
codes <- matrix(read_numbers("codes.bin", 1), ncol = nrow(items), byrow = TRUE)
codes[codes < 0] <- NA
colnames(codes) <- paste0("i", seq_len(nrow(items)))
group <- read_numbers("group.bin", 4) + 1
anchors <- unlist(problem$anchors) + 1
difficulty <- vapply(items$thresholds, function(t) as.numeric(c(t, NA)[1]), 0)
cores <- parallel::detectCores()

item <- function(slope, thresholds, guess = 0) {
  list(slope = unname(slope), thresholds = I(unname(thresholds)), guess = unname(guess))
}

mirt_fit <- function() {
  mirt::mirtCluster(omp_threads = cores)
  types <- c("2pl" = "2PL", "3pl" = "3PL", grm = "graded", gpcm = "gpcm", pcm = "Rasch")
  types <- types[items$model]
  model <- sprintf("F = 1-%d", nrow(items))
  if (any(types == "3PL")) {
    model <- sprintf("%s\nPRIOR = (%s, g, expbeta, %g, %g)", model,
      toString(which(types == "3PL")), problem$guess_prior[1], problem$guess_prior[2])
  }
  histogram <- problem$population == "histogram"
  call <- list(codes, model, itemtype = unname(types), verbose = FALSE,
    SE = problem$standard_errors, dentype = if (histogram) "EH" else "Gaussian")
  estimate <- mirt::mirt
  if (max(group) > 1) {
    estimate <- mirt::multipleGroup
    call$group <- factor(sprintf("g%03d", group))
    call$invariance <- c("slopes", "intercepts", "free_means", "free_var")
  }
  if (length(anchors)) {
    pars <- do.call(estimate, c(call, pars = "values"))
    held <- pars$item %in% colnames(codes)[anchors]
    pars$value[held & pars$name == "a1"] <- items$slope[anchors]
    pars$value[held & pars$name == "d"] <- -(items$slope * difficulty)[anchors]
    pars$est[held] <- FALSE
    pars$est[pars$item == "GROUP"] <- !histogram
    call$pars <- pars
  }
  describe <- function(fit) {
    found <- mirt::coef(fit, simplify = TRUE, IRTpars = TRUE)
    groups <- if (max(group) > 1) unname(found) else list(found)
    table <- groups[[1]]$items
    answer <- list(items = lapply(seq_len(nrow(table)), function(j) {
      row <- table[j, !is.na(table[j, ])]
      item(row["a"], row[startsWith(names(row), "b")], sum(row["g"], na.rm = TRUE))
    }))
    if (problem$standard_errors) {
      errors <- mirt::coef(fit, printSE = TRUE)[colnames(codes)]
      answer$slope_errors <- unname(vapply(errors, function(e) e["SE", "a1"], 0))
    }
    if (histogram) {
      return(c(answer, list(nodes = c(fit@Model$Theta), weights = list(fit@Internals$Prior[[1]]))))
    }
    c(answer, list(normals = lapply(groups, function(g) unname(c(g$means, sqrt(g$cov))))))
  }
  list(run = function() do.call(estimate, call), describe = describe)
}

tam_fit <- function() {
  call <- list(resp = codes, verbose = FALSE, item.elim = FALSE)
  if (max(group) > 1) call$group <- group
  if (length(anchors)) {
    call$xsi.fixed <- cbind(anchors, (items$slope * difficulty)[anchors])
    call$B.fixed <- cbind(anchors, 2, 1, items$slope[anchors])
    call$est.variance <- TRUE
  }
  call$control$acceleration <- settings$acceleration
  describe <- function(fit) {
    slopes <- fit$B[, 2, 1]
    means <- c(fit$beta)
    variances <- fit$variance[if (max(group) > 1) match(seq_along(means), group) else 1]
    thresholds <- lapply(seq_along(slopes), function(j) -diff(fit$AXsi[j, ]) / slopes[j])
    list(items = unname(Map(item, slopes, thresholds)),
      normals = unname(Map(c, means, sqrt(variances))), slope_errors = unname(fit$se.B[, 2, 1]))
  }
  estimate <- if (items$model[1] == "pcm") TAM::tam.mml else TAM::tam.mml.2pl
  list(run = function() do.call(estimate, call), describe = describe)
}

tam_score <- function() {
  known <- list(resp = codes, AXsi = cbind(0, -items$slope * difficulty),
    B = array(c(0 * items$slope, items$slope), c(nrow(items), 2, 1)))
  list(run = function() TAM::tam.mml.wle2(known, progress = FALSE),
    describe = function(fit) list(theta = fit$theta))
}

psychotools_cml <- function() {
  list(run = function() psychotools::pcmodel(codes, hessian = TRUE),
    describe = function(fit) list(thresholds = unname(unlist(psychotools::threshpar(fit)))))
}

erm_cml <- function() {
  list(run = function() eRm::PCM(codes, se = TRUE),
    describe = function(fit) list(thresholds = unname(eRm::thresholds(fit)$threshpar)))
}

jags_mcmc <- function() {
  model <- "model {
    for (j in 1:items) {
      steps[j, 1] <- 0
      for (k in 2:categories) {
        tau[j, k - 1] ~ dnorm(0, 1.0E-6)
        steps[j, k] <- steps[j, k - 1] + tau[j, k - 1]
      }
    }
    for (i in 1:persons) {
      theta[i] ~ dnorm(0, pow(sigma, -2))
      for (j in 1:items) {
        for (k in 1:categories) { odds[i, j, k] <- exp((k - 1) * theta[i] - steps[j, k]) }
        y[i, j] ~ dcat(odds[i, j, ])
      }
    }
    sigma ~ dunif(0, 10)
  }"
  steps <- max(items$max_score)
  data <- list(y = codes + 1, persons = nrow(codes), items = ncol(codes), categories = steps + 1)
  columns <- c(sprintf("tau[%d,%d]", rep(seq_len(ncol(codes)), each = steps), 1:steps), "sigma")
  chain <- function(seed) {
    start <- list(sigma = 1, .RNG.name = "base::Mersenne-Twister", .RNG.seed = seed)
    sampler <- rjags::jags.model(textConnection(model), data, start, n.adapt = 150, quiet = TRUE)
    draws <- rjags::coda.samples(sampler, c("tau", "sigma"), settings$draws, progress.bar = "none")
    unname(as.matrix(draws)[, columns])
  }
  list(run = function() parallel::mclapply(sample.int(1e6, cores), chain, mc.cores = cores),
    describe = function(chains) list(draws = chains))
}

invisible(loadNamespace(settings$package))
task <- switch(paste(settings$package, problem$task),
  "mirt fit" = mirt_fit, "TAM fit" = tam_fit, "TAM score" = tam_score,
  "psychotools cml" = psychotools_cml, "eRm cml" = erm_cml, "rjags mcmc" = jags_mcmc
)()
requests <- file("stdin", "r")
cat("\n@ready\n")
while (length(readLines(requests, 1))) {
  seconds <- system.time(outcome <- task$run())[["elapsed"]]
  jsonlite::write_json(task$describe(outcome), file.path(folder, "answer.json"),
    auto_unbox = TRUE, digits = NA)
  cat(sprintf("\n@%f\n", seconds))
}
