#include "reporter/judge/simulate.h"

#include "reporter/judge/interval.h"

/* One comparison, whose memory belongs to a pool and is filled anew in each trial. */
typedef struct {
    const rs_simulation *simulation;
    rs_comparison comparison;
    rs_random random;
    rs_case *cases[2]; /* for base and head: a row of cases for each pair */
    rs_figures *figures[2];
    bool *undecided;
    double case_pairs;
    bool first_case_passed, leaned;
} table;

static void add_pair(table *t, json_t *wanted) {
    const rs_simulation *simulation = t->simulation;
    size_t pair = t->comparison.n_pairs++, row = pair * simulation->n_cases;
    t->comparison.pairs[pair].wanted = wanted;
    simulation->draw(t->figures[RS_BASE] + row, t->figures[RS_HEAD] + row, (int)pair, &t->random, simulation->context);
    for (rs_role role = RS_BASE; role <= RS_HEAD; role++) {
        rs_side *side = &t->comparison.sides[role];
        rs_run *run = &side->runs[side->n_runs++];
        *run = (rs_run){.result.cases = t->cases[role] + row, .pair = (int)pair};
        for (size_t i = 0; i < simulation->n_cases; i++) {
            if (!t->undecided[i]) continue;
            rs_case *c = &run->result.cases[run->result.n_cases++];
            *c = simulation->cases[i];
            c->samples = &t->figures[role][row + i].median;
            c->means = &t->figures[role][row + i].mean;
            c->n_samples = 1;
            t->case_pairs += 0.5;
        }
    }
}

/* `lists` keeps alive the names that each look asks for. */
static rs_status play(rs_verdict *verdict, table *t, json_t *lists, rs_error *err) {
    const rs_simulation *simulation = t->simulation;
    rs_comparison *comparison = &t->comparison;
    comparison->n_pairs = comparison->sides[RS_BASE].n_runs = comparison->sides[RS_HEAD].n_runs = 0;
    for (size_t i = 0; i < simulation->n_cases; i++) t->undecided[i] = true;
    json_t *wanted = NULL;
    for (int look = 0; (look = rs_next_look(look, simulation->max_pairs));) {
        while (comparison->n_pairs < (size_t)look) add_pair(t, wanted);
        rs_judgement judgement;
        RS_TRY(rs_judge(&judgement, comparison, err));
        *verdict = judgement.verdict;
        t->leaned = judgement.leans;
        t->first_case_passed = judgement.n_cases && judgement.cases[0].verdict == RS_VERDICT_PASS;
        for (size_t i = 0; i < judgement.n_cases; i++) t->undecided[i] = judgement.cases[i].wants_more;
        bool decided = !judgement.n_undecided;
        rs_judgement_free(&judgement);
        if (decided) break;
        RS_TRY(rs_json_push(&lists, wanted = json_array(), err));
        for (size_t i = 0; i < simulation->n_cases; i++)
            if (t->undecided[i]) RS_TRY(rs_json_push(&wanted, json_string(simulation->cases[i].name), err));
    }
    return RS_OK;
}

static bool lay_table(table *t, rs_pool *pool) {
    size_t n_pairs = (size_t)t->simulation->max_pairs, n_cases = t->simulation->n_cases;
    t->comparison.pairs = rs_pool_array(pool, n_pairs, sizeof(rs_pair));
    t->undecided = rs_pool_array(pool, n_cases, sizeof(bool));
    for (rs_role role = RS_BASE; role <= RS_HEAD; role++) {
        t->comparison.sides[role].runs = rs_pool_array(pool, n_pairs, sizeof(rs_run));
        t->cases[role] = rs_pool_array(pool, n_pairs * n_cases, sizeof(rs_case));
        t->figures[role] = rs_pool_array(pool, n_pairs * n_cases, sizeof(rs_figures));
    }
    return !rs_pool_failed(pool);
}

rs_status rs_simulate(rs_rates *rates, const rs_simulation *simulation, int trials, rs_error *err) {
    table t = {.simulation = simulation,
               .comparison = {.rules = simulation->rules, .max_pairs = simulation->max_pairs},
               .random = {simulation->seed}};
    t.comparison.rules.renamed = NULL; /* both sides have the same cases */
    rs_pool *pool = rs_pool_create();
    json_t *lists = json_array();
    rs_status status = pool && lists && lay_table(&t, pool) ? RS_OK : rs_fail_memory(err);
    for (*rates = (rs_rates){0}; status == RS_OK && rates->trials < trials; rates->trials++) {
        rs_verdict verdict = RS_VERDICT_INVALID;
        status = play(&verdict, &t, lists, err);
        rates->verdicts[verdict]++;
        rates->leaned += t.leaned;
        rates->first_case_passed += t.first_case_passed;
        json_array_clear(lists);
    }
    rates->mean_pairs = t.case_pairs / (double)simulation->n_cases / trials;
    json_decref(lists);
    rs_pool_destroy(pool);
    return status;
}
