// The workloads of ../README.md written for DyNet 2.1, as its expert users would.
// usage: PROGRAM [--dynet-autobatch N] DATA WORKLOAD train|infer BATCH COUNT EMBED HIDDEN [compact] [by_hand]
#include <dynet/dict.h>
#include <dynet/expr.h>
#include <dynet/lstm.h>
#include <dynet/training.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <sstream>

using namespace dynet;
using std::string;
using std::vector;
using Expressions = vector<Expression>;
using Words = vector<string>;
using Ids = vector<unsigned>;
// Builds the summed loss of items [first, last) and counts its predictions.
using BatchLoss = std::function<Expression(ComputationGraph&, int first, int last, long& predictions)>;

static int count, embed, hidden;
static bool compact, by_hand;
static ParameterCollection* model;

static vector<Words> read_lines(const string& path, bool split_brackets = false) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path);
  vector<Words> lines;
  for (string line; getline(file, line);) {
    string spaced;
    for (char c : line) spaced += split_brackets && (c == '(' || c == ')') ? string{' ', c, ' '} : string{c};
    std::istringstream stream(spaced);
    lines.emplace_back();
    for (string word; stream >> word;) lines.back().push_back(word);
  }
  return lines;
}

static RNNBuilder* new_lstm(int input, int output) {
  if (compact) return new CompactVanillaLSTMBuilder(1, input, output, *model);
  return new VanillaLSTMBuilder(1, input, output, *model);
}

static Expressions transduce(RNNBuilder* lstm, const Expressions& xs, bool reverse) {
  Expressions hs(xs.size());
  lstm->start_new_sequence();
  for (size_t step = 0; step < xs.size(); step++) {
    size_t i = reverse ? xs.size() - 1 - step : step;
    hs[i] = lstm->add_input(xs[i]);
  }
  return hs;
}

// Runs padded rows as one batch. Step t of row k is element t * rows.size() + k of the result.
static Expression transduce_rows(RNNBuilder* lstm, const vector<Ids>& rows, bool reverse, std::function<Expression(const Ids&)> embed_ids) {
  size_t width = 0;
  for (auto& row : rows) width = std::max(width, row.size());
  lstm->start_new_sequence();
  Expressions hs;
  for (size_t t = 0; t < width; t++) {
    Ids ids;
    for (auto& row : rows) ids.push_back(t < row.size() ? row[reverse ? row.size() - 1 - t : t] : 0);
    hs.push_back(lstm->add_input(embed_ids(ids)));
  }
  return concatenate_to_batch(hs);
}

// Batched by hand, with the output layer applied once to all positions.
static BatchLoss rnnlm(const string& data) {
  Dict vocab;
  vocab.convert("</s>");
  vector<vector<unsigned>> text;
  for (auto& line : read_lines(data + "/ptb/train.txt")) {
    text.push_back({0});
    for (auto& word : line) text.back().push_back(vocab.convert(word));
    text.back().push_back(0);
  }
  text.resize(count);
  std::stable_sort(text.begin(), text.end(), [](const vector<unsigned>& a, const vector<unsigned>& b) { return a.size() > b.size(); });
  auto E = model->add_lookup_parameters(vocab.size(), {(unsigned)embed});
  auto W = model->add_parameters({vocab.size(), (unsigned)hidden}), b = model->add_parameters({vocab.size()});
  auto lstm = new_lstm(embed, hidden);
  return [=](ComputationGraph& g, int first, int last, long& predictions) {
    lstm->new_graph(g);
    lstm->start_new_sequence();
    Expressions states;
    vector<unsigned> targets;
    for (size_t t = 0; t + 1 < text[first].size(); t++) {
      vector<unsigned> ids, alive;
      for (int s = first; s < last; s++) {
        bool on = t + 1 < text[s].size();
        ids.push_back(on ? text[s][t] : 0);
        if (on) alive.push_back(s - first), targets.push_back(text[s][t + 1]);
      }
      Expression h = lstm->add_input(lookup(g, E, ids));
      states.push_back(alive.size() == ids.size() ? h : pick_batch_elems(h, alive));
    }
    predictions += targets.size();
    return sum_batches(pickneglogsoftmax(affine_transform({parameter(g, b), parameter(g, W), concatenate_to_batch(states)}), targets));
  };
}

static BatchLoss tagger(const string& data, bool with_chars) {
  struct Token { unsigned word, tag; vector<unsigned> chars; };
  auto lines = read_lines(data + "/wikiner/dev.txt");
  std::map<string, int> frequency;
  for (auto& line : lines) for (auto& pair : line) frequency[pair.substr(0, pair.rfind('|'))]++;
  Dict words, tags;
  words.convert("<unk>");
  vector<vector<Token>> text;
  for (auto& line : lines) {
    text.emplace_back();
    for (auto& pair : line) {
      string word = pair.substr(0, pair.rfind('|'));
      Token token{frequency[word] > 5 ? (unsigned)words.convert(word) : 0, (unsigned)tags.convert(pair.substr(word.size() + 1)), {0}};
      for (unsigned char c : word) token.chars.push_back(c);
      token.chars.push_back(0);
      text.back().push_back(token);
    }
  }
  auto E = model->add_lookup_parameters(words.size(), {(unsigned)embed});
  auto H = model->add_parameters({32, 2u * hidden}), O = model->add_parameters({tags.size(), 32});
  vector<RNNBuilder*> lstms = {new_lstm(embed, hidden), new_lstm(embed, hidden)};
  LookupParameter C;
  if (with_chars) {
    C = model->add_lookup_parameters(256, {20});
    lstms.push_back(new_lstm(20, embed / 2));
    lstms.push_back(new_lstm(20, embed / 2));
  }
  auto both_ways = [=](int pair, const vector<Ids>& rows, std::function<Expression(const Ids&)> embed_ids, const Ids& forward_at, const Ids& backward_at) {
    return concatenate({pick_batch_elems(transduce_rows(lstms[pair], rows, false, embed_ids), forward_at),
                        pick_batch_elems(transduce_rows(lstms[pair + 1], rows, true, embed_ids), backward_at)});
  };
  if (by_hand) return [=](ComputationGraph& g, int first, int last, long& predictions) {
    for (auto lstm : lstms) lstm->new_graph(g);
    Ids known, targets, ends, forward_at, backward_at;
    vector<Ids> spellings, rows;
    for (int s = first; s < last; s++)
      for (auto& token : text[s % text.size()]) {
        targets.push_back(token.tag);
        if (!with_chars || token.word) known.push_back(token.word);
        else spellings.push_back(token.chars);
      }
    Expressions vectors;
    if (!known.empty()) vectors.push_back(lookup(g, E, known));
    for (size_t k = 0; k < spellings.size(); k++) ends.push_back((spellings[k].size() - 1) * spellings.size() + k);
    if (!spellings.empty()) vectors.push_back(both_ways(2, spellings, [&](const Ids& ids) { return lookup(g, C, ids); }, ends, ends));
    Expression table = vectors.size() == 1 ? vectors[0] : concatenate_to_batch(vectors);
    unsigned next_known = 0, next_spelled = known.size(), n = last - first;
    for (unsigned k = 0; k < n; k++) {
      auto& sentence = text[(first + k) % text.size()];
      rows.emplace_back();
      for (size_t i = 0; i < sentence.size(); i++) {
        rows[k].push_back(!with_chars || sentence[i].word ? next_known++ : next_spelled++);
        forward_at.push_back(i * n + k), backward_at.push_back((sentence.size() - 1 - i) * n + k);
      }
    }
    Expression states = both_ways(0, rows, [&](const Ids& ids) { return pick_batch_elems(table, ids); }, forward_at, backward_at);
    predictions += targets.size();
    return sum_batches(pickneglogsoftmax(parameter(g, O) * tanh(parameter(g, H) * states), targets));
  };
  return [=](ComputationGraph& g, int first, int last, long& predictions) {
    for (auto lstm : lstms) lstm->new_graph(g);
    Expression h = parameter(g, H), o = parameter(g, O);
    Expressions losses;
    for (int s = first; s < last; s++) {
      auto& sentence = text[s % text.size()];
      Expressions xs;
      for (auto& token : sentence) {
        if (!with_chars || token.word) { xs.push_back(lookup(g, E, token.word)); continue; }
        Expressions cs;
        for (unsigned c : token.chars) cs.push_back(lookup(g, C, c));
        xs.push_back(concatenate({transduce(lstms[2], cs, false).back(), transduce(lstms[3], cs, true).front()}));
      }
      auto forward = transduce(lstms[0], xs, false), backward = transduce(lstms[1], xs, true);
      for (size_t i = 0; i < xs.size(); i++)
        losses.push_back(pickneglogsoftmax(o * tanh(h * concatenate({forward[i], backward[i]})), sentence[i].tag));
    }
    predictions += losses.size();
    return sum(losses);
  };
}

struct Tree { unsigned label, word; std::unique_ptr<Tree> left, right; };

static Tree* parse(Words::const_iterator& at, Dict& vocab) {
  auto tree = new Tree{(unsigned)std::stoi(at[1]), 0, nullptr, nullptr};
  at += 2;
  if (*at == "(") tree->left.reset(parse(at, vocab)), tree->right.reset(parse(at, vocab));
  else tree->word = vocab.convert(*at++);
  while (*at++ != ")") {}
  return tree;
}

struct Cell { Expression h, c; };

// A leaf has an embedding; a branch has two children instead.
static Cell tree_cell(const Expressions& w, Expression x, const Cell* left = nullptr, const Cell* right = nullptr) {
  if (left) x = concatenate({left->h, right->h});
  auto gate = [&](int k) { return affine_transform({w[8 + k], w[(left ? 3 : 0) + k], x}); };
  Expression c = cmult(logistic(gate(0)), tanh(gate(2)));
  if (left)
    c = c + cmult(logistic(affine_transform({w[11], w[6], left->h})), left->c) + cmult(logistic(affine_transform({w[11], w[7], right->h})), right->c);
  return {cmult(logistic(gate(1)), tanh(c)), c};
}

struct Place { unsigned height, index; };
struct Level { Ids labels, words; vector<Place> left, right; };

static Place place_by_height(const Tree& tree, vector<Level>& levels) {
  Place left{}, right{};
  if (tree.left) left = place_by_height(*tree.left, levels), right = place_by_height(*tree.right, levels);
  unsigned height = tree.left ? 1 + std::max(left.height, right.height) : 0;
  if (levels.size() <= height) levels.resize(height + 1);
  Level& level = levels[height];
  level.labels.push_back(tree.label), level.words.push_back(tree.word), level.left.push_back(left), level.right.push_back(right);
  return {height, (unsigned)level.labels.size() - 1};
}

// Picks from each level, then restores the order of `places`.
static Cell gather(const vector<Cell>& done, const vector<Place>& places) {
  vector<Ids> wanted(done.size());
  Ids order, starts;
  for (auto& at : places) order.push_back(wanted[at.height].size()), wanted[at.height].push_back(at.index);
  Expressions hs, cs;
  for (unsigned height = 0, start = 0; height < done.size(); start += wanted[height++].size()) {
    starts.push_back(start);
    if (wanted[height].empty()) continue;
    hs.push_back(pick_batch_elems(done[height].h, wanted[height])), cs.push_back(pick_batch_elems(done[height].c, wanted[height]));
  }
  if (hs.size() == 1) return {hs[0], cs[0]};
  for (size_t i = 0; i < places.size(); i++) order[i] += starts[places[i].height];
  return {pick_batch_elems(concatenate_to_batch(hs), order), pick_batch_elems(concatenate_to_batch(cs), order)};
}

static BatchLoss treelstm(const string& data) {
  Dict vocab;
  vector<Tree*> trees;
  for (const auto& line : read_lines(data + "/sst/train.txt", true)) { auto at = line.begin(); trees.push_back(parse(at, vocab)); }
  unsigned e = embed, h = hidden;
  auto E = model->add_lookup_parameters(vocab.size(), {e});
  vector<Parameter> weights;
  for (Dim d : {Dim({h, e}), Dim({h, e}), Dim({h, e}), Dim({h, 2 * h}), Dim({h, 2 * h}), Dim({h, 2 * h}), Dim({h, h}), Dim({h, h}),
                Dim({h}), Dim({h}), Dim({h}), Dim({h}), Dim({5, h})})
    weights.push_back(model->add_parameters(d));
  if (by_hand) return [=](ComputationGraph& g, int first, int last, long& predictions) {
    Expressions w, outputs;
    for (auto& p : weights) w.push_back(parameter(g, p));
    vector<Level> levels;
    for (int s = first; s < last; s++) place_by_height(*trees[s % trees.size()], levels);
    vector<Cell> done;
    Ids labels;
    for (auto& level : levels) {
      if (done.empty()) {
        done.push_back(tree_cell(w, lookup(g, E, level.words)));
      } else {
        Cell left = gather(done, level.left), right = gather(done, level.right);
        done.push_back(tree_cell(w, {}, &left, &right));
      }
      outputs.push_back(done.back().h);
      labels.insert(labels.end(), level.labels.begin(), level.labels.end());
    }
    predictions += labels.size();
    return sum_batches(pickneglogsoftmax(w[12] * concatenate_to_batch(outputs), labels));
  };
  return [=](ComputationGraph& g, int first, int last, long& predictions) {
    Expressions w, losses;
    for (auto& p : weights) w.push_back(parameter(g, p));
    std::function<Cell(const Tree&)> visit = [&](const Tree& tree) {
      Cell left, right;
      if (tree.left) left = visit(*tree.left), right = visit(*tree.right);
      Cell cell = tree.left ? tree_cell(w, {}, &left, &right) : tree_cell(w, lookup(g, E, tree.word));
      losses.push_back(pickneglogsoftmax(w[12] * cell.h, tree.label));
      return cell;
    };
    for (int s = first; s < last; s++) visit(*trees[s % trees.size()]);
    predictions += losses.size();
    return sum(losses);
  };
}

// Each step waits for the value of the step before it. Batched by hand.
static BatchLoss decode() {
  auto E = model->add_lookup_parameters(64, {(unsigned)embed});
  auto W = model->add_parameters({64, (unsigned)hidden}), b = model->add_parameters({64});
  auto lstm = new_lstm(embed, hidden);
  return [=](ComputationGraph& g, int first, int last, long& predictions) {
    lstm->new_graph(g);
    lstm->start_new_sequence();
    Expression weight = parameter(g, W), bias = parameter(g, b), scores;
    vector<unsigned> symbols;
    for (int s = first; s < last; s++) symbols.push_back(s % 64);
    for (int step = 0; step < 50; step++) {
      scores = affine_transform({bias, weight, lstm->add_input(lookup(g, E, symbols))});
      auto values = as_vector(scores.value());
      auto column = values.begin();
      for (auto& symbol : symbols) symbol = std::max_element(column, column + 64) - column, column += 64;
    }
    predictions += symbols.size();
    return sum_batches(pickneglogsoftmax(scores, symbols));
  };
}

int main(int argc, char** argv) {
  initialize(argc, argv);
  if (argc < 8) return std::cerr << "usage: DATA WORKLOAD train|infer BATCH COUNT EMBED HIDDEN [compact] [by_hand]\n", 2;
  string data = argv[1], workload = argv[2];
  bool training = string(argv[3]) == "train";
  int batch = atoi(argv[4]);
  count = atoi(argv[5]), embed = atoi(argv[6]), hidden = atoi(argv[7]);
  for (int i = 8; i < argc; i++) (string(argv[i]) == "compact" ? compact : by_hand) = true;
  model = new ParameterCollection;
  BatchLoss loss_of = workload == "rnnlm" ? rnnlm(data) : workload == "treelstm" ? treelstm(data)
                    : workload == "decode" ? decode() : tagger(data, workload == "tagger_char");
  AdamTrainer trainer(*model);
  double total = 0;
  long predictions = 0;
  auto step = [&](int first) {
    ComputationGraph g;
    Expression loss = loss_of(g, first, std::min(first + batch, count), predictions);
    total += as_scalar(g.incremental_forward(loss));
    if (training) g.backward(loss), trainer.update();
  };
  step(0);
  total = predictions = 0;
  auto start = std::chrono::steady_clock::now();
  for (int first = 0; first < count; first += batch) step(first);
  std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  std::cout << count / seconds.count() << " " << total / predictions << "\n";
}
