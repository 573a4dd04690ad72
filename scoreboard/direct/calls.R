# Prints θ and its SE: Rscript calls.R PROGRAM METHOD A B C D ANSWERS, where the last five are lists with commas.
arguments <- commandArgs(trailingOnly = TRUE)
method <- toupper(arguments[2])
values <- lapply(strsplit(arguments[3:7], ","), as.numeric)
a <- values[[1]]; b <- values[[2]]; lower <- values[[3]]; upper <- values[[4]]; x <- values[[5]]
n <- length(x)
# mirt and TAM make a model from data, which cannot move a score once every parameter is fixed.
data <- rbind(x, x, 1 - x, 1 - x, deparse.level = 0)
colnames(data) <- paste0("q", seq_len(n))

calls <- list(
  mirt = function() {
    build <- function(...) mirt::mirt(data, 1, "4PL", verbose = FALSE, ...)
    table <- build(pars = "values")
    table$value[seq_len(4 * n)] <- rbind(a, -a * b, lower, upper)
    table$est <- FALSE
    mirt::fscores(build(pars = table, TOL = NaN), method = method, response.pattern = data[1:2, ])[1, 1:2]
  },
  catR = function() {
    items <- cbind(a, b, lower, upper)
    method <- switch(method, MAP = "BM", WLE = "WL", method)
    theta <- catR::thetaEst(items, x, method = method)
    c(theta, catR::semTheta(theta, items, x, method = method))
  },
  TAM = function() {
    model <- TAM::tam.mml(
      data, B = array(c(0 * a, a), c(n, 2, 1)), xsi.fixed = cbind(seq_len(n), a * b),
      beta.fixed = cbind(1, 1, 0), variance.fixed = cbind(1, 1, 1), verbose = FALSE, control = list(maxiter = 2)
    )
    if (method == "EAP") return(model$person[1, c("EAP", "SD.EAP")])
    as.data.frame(TAM::tam.wle(model, WLE = method == "WLE", progress = FALSE))[1, c("theta", "error")]
  },
  rpf = function() {
    param <- rbind(a, -a * b, qlogis(lower), qlogis(upper))
    colnames(param) <- colnames(data)
    answers <- as.data.frame(lapply(as.data.frame(data), ordered, levels = 0:1))
    rpf::EAPscores(list(spec = rep(list(rpf::rpf.drm()), n), param = param, data = answers, minItemsPerScore = 1L))[1, 1:2]
  }
)
cat(sub("^NA$", "NaN", paste(unlist(calls[[arguments[1]]]()))))
