"""The rules for what raises a flag when it is removed: tests, assertions, guards and CI steps.

Where only a part of an example is removed, that part stands between « and ».
"""

from diffwalker.flags.matching import CODE, Rule

_TEST = "Test `{}` removed"
_ASSERTION = "Assertion removed: `{}`"
_GUARD = "Check removed: `{}`"

# fmt: off
TESTS = (
    Rule("test", _TEST, "python ruby", r"\bdef (?P<name>test\w*)",
         ("test_a.py: async def test_adds():", "a_test.rb: def test_adds"), ("a.py: def test_connection():",),
         where="tests"),
    Rule("test", _TEST, "javascript ruby",
         r"^[ \t]*+[xf]?(it|test|specify|scenario|Deno\.test)(\.(only|skip|concurrent|serial|fails))*[( ]\s{0,40}"
         r"(?P<quote>['\"`])(?P<name>.{1,200}?)(?P=quote)",
         ("a.test.ts: it('adds', () => {", 'a_spec.rb: it "adds" do'),
         ("a.test.ts: pattern.test('a')",), view="uncommented", where="tests"),
    Rule("test", _TEST, "shell", r"^@test ['\"](?P<name>.{1,200})['\"]",
         ('a.bats: @test "adds" {',), view="uncommented"),
    Rule("test", _TEST, "go", r"^func (\(\w+ \*?\w+\) )?(?P<name>(Test|Fuzz)\w+)\(",
         ("a_test.go: func TestAdds(t *testing.T) {",), where="tests"),
    Rule("test", _TEST, "go", r"^\t*+[ts]\.Run\(\"(?P<name>[^\"\n]{1,200})\", func",
         ('a_test.go: t.Run("adds", func(t *testing.T) {',), view="uncommented", where="tests"),
    Rule("test", _TEST, "rust", r"#\[(\w+::)?(rs)?test\b[^{}]{0,400}?\bfn (?P<name>\w+)",
         ("a.rs: #[tokio::test]\nasync fn adds() {",)),
    Rule("test", _TEST, "java",
         r"@(Parameterized|Repeated)?Test\b[\s\S]{0,600}?\b(void|fun) (?P<name>\w+|`[^`\n]{1,200}`)",
         ("ATest.java: @Test\npublic void adds() {", "ATest.kt: @Test fun `adds up`() {"), view="uncommented"),
    Rule("test", _TEST, "csharp", r"\[(Fact|Theory|Test|TestMethod)\b[\s\S]{0,2000}?\b(void|Task) (?P<name>\w+)",
         ("ATests.cs: [Fact]\npublic async Task Adds()",)),
)

ASSERTIONS = (
    Rule("test", _ASSERTION, CODE,
         r"^[ \t]*+(await |return |with |async with )?(self\.|this\.|[\w.]{1,80}\.(?=assert|Assert))?"
         r"(_?assert|refute|expect\b|expectTypeOf|verify\b|pytest\.(raises|warns)\b|require\.[A-Z]|t\.(Error|Fatal)"
         r"|t\.(is|not|true|false|deepEqual|equal|throws|same|ok|strictSame)\b"
         r"|(s|suite)\.(Equal|NoError|True|Require)\b|Expect\(|(co)?[vV]erify(All)? \{|shouldThrow<|\w{0,20}Assert\."
         r"|Should\.|is_expected\b)",
         ("test_a.py: assert total == 3", "test_a.py: send.assert_called_once()", "a.test.js: expect(a).toBe(1)",
          "a_test.go: require.NoError(t, err)", 'a_test.go: t.Errorf("got %d", n)', "tests/a.rs: assert_eq!(a, 1);",
          "ATest.kt: assertThat(a).isEqualTo(1)", "a_spec.rb: expect(a).to eq(1)"),
         ("test_a.py: expected = 3", "a.test.js: const a = require('a')", "test_a.py: # assert a"), where="tests"),
    Rule("test", _ASSERTION, CODE,
         r"\.(Should(\(\)|[A-Z])|should\b|must_|andExpect\(|Verify\()| should[A-Z]\w{1,20} |\)\.assert_",
         ("ATests.cs: total.ShouldBe(3);", "a.test.js: total.should.equal(3)", "tests/a.rs: run(1).assert_err();"),
         where="tests"),
    Rule("test", _ASSERTION, "shell", r"^[ \t]*+\[\[? .{1,200} \]\]?$|\|\| (die|fail)\b",
         ('a.bats: [ "$status" -eq 0 ]', "test/a.sh: run || fail 'no'"), where="tests"),
)

# Only for telling whether they were made weaker: one that is removed is flagged by the call inside it.
GO_CONDITIONS = (
    Rule("test", _ASSERTION, "go", r"^\t*+if .{1,300} \{\n\s{0,40}t\.(Error|Fatal)",
         ('a_test.go: if got != want {\n\tt.Fatal("no")\n}',), where="tests"),
)

CASES = (
    Rule("test", "Test case removed: `{}`", "csharp rust",
         r"^[ \t]*+(\[(InlineData|TestCase|DataRow)|#\[(case(::\w+)?|test_case))\(",
         ("ATests.cs: [InlineData(1, 2)]",), where="tests"),
)
# A row is a case only if it stands right under one of `TABLES`.
ROWS = (
    Rule("test", "Test case removed: `{}`", CODE, r"^[ \t]*+([(\[{\"\d-]|pytest\.param\(|(Arguments\.of|arguments)\()",
         ("test_a.py: cases = [\n«    (1, 2),\n»]",), ("test_a.py: users = [\n«    (1, 2),\n»]",), where="tests"),
)
TABLES = (
    r"parametrize\(|parameterized\.expand\(|\.(each|for)\(\[|@(Csv|Value)Source\b|\bStream<Arguments>|\]struct ?\{"
    r"|^\}\{$"
    r"|\b(\w{0,20}(cases|Cases|CASES)|tests)\b[^=(]{0,60}= ?&?(vec!)?[\[(]"
)

# A `raise` counts only if it stands right under a handler.
RERAISES = (
    Rule("suppression", "Handler no longer raises: `{}` removed", "python javascript java csharp ruby",
         r"^[ \t]*+(raise|throw)\b", ("a.py: except OSError:\n    log(a)«\n    raise»",), where="outside tests"),
)

# A branch is a guard only if it ends in one of `EXITS`.
BRANCHES = (
    Rule("guard", _GUARD, CODE, r"^[ \t]*+(if|unless|guard|elif|elsif|(\} )?else if)\b|^[ \t]*+let .{1,200} else \{",
         ("a.py: if expired:\n    raise Expired", "a.go: if n < 0 {\n\treturn\n}", "a.js: if (!user) return",
          "a.rs: let Some(a) = b else {\n    return;\n};", "a.sh: if [ -z $a ]; then\n  exit 1\nfi"),
         ("a.py: if verbose:\n    print(a)",), where="outside tests"),
)
REFUSALS = r"raise|throw|panic|bail|abort|exit|die|fail|Fatalf?|Err|Errorf"
EXITS = rf"return|{REFUSALS}"

GUARDS = (
    Rule("guard", _GUARD, "ruby", r"^[ \t]*+(raise|fail|return|abort|head|redirect_to)\b.{0,200} (if|unless) "
         r"|^[ \t]*+(authorize|protect_from_forgery|validates?|(authenticate|verify|ensure|require)_\w+!)(?!\w)",
         ("a.rb: raise Denied unless admin?",), where="outside tests"),
    Rule("guard", _GUARD, "shell", r"(\|\||&&) (\{ [^{}\n]{0,200}; )?(exit|die|return)\b|^set -[a-z]{0,3}e",
         ("a.sh: cd $dir || exit 1", "a.sh: set -euo pipefail"), where="outside tests"),
    Rule("guard", _GUARD, "python javascript go rust java csharp c",
         r"^[ \t]*+(assert[ (]|(\w{1,10}::)?(assert(_eq|_ne)?|ensure)!|(Assert|Validate)\.\w+\("
         r"|(require|check)(NotNull)?\((?!\")|invariant\(|Guard\.\w+"
         r"|(Objects\.)?requireNonNull\(|(Preconditions\.)?check(Argument|State)\(|\w{1,40}\.ThrowIf"
         r"|\w{1,40}\.(raise_for_status|EnsureSuccessStatusCode)\()",
         ("a.py: reply.raise_for_status()", "A.kt: require(size > 0)", "A.cs: ArgumentNullException.ThrowIfNull(a);"),
         ("a.js: require('./setup')",), where="outside tests"),
    Rule("guard", _GUARD, "python javascript go rust java csharp ruby",
         r"^[ \t]*+(await )?(\w{1,40}(\.|::)){0,2}_?(([cC]heck|[vV]alidate|[vV]erify|[aA]uthorize|[rR]equire"
         r"|[eE]nforce)"
         r"(?!_call|_output)[_A-Z]\w{1,60}|[vV]alidate|[vV]erify|[aA]uthorize|full_clean"
         r"|(assert|[eE]nsure)_?([aA]uth|[oO]wner|[aA]dmin|[vV]alid|[cC]an|[aA]llowed|[pP]ermi)\w{0,40})!?\(",
         ("a.py: verify_signature(request)", "a.ts: await this.checkOwner(user)"), ("a.py: checkout(cart)",),
         where="outside tests"),
    Rule("guard", _GUARD, "javascript go",
         r"\.(use|Use|With|Group|Handle(Func)?|get|post|put|patch|delete|GET|POST|PUT|DELETE|Get|Post|Put|Delete)"
         r"\([^\n]{0,200}?\b([rR]equire[A-Z]\w*|[aA]uthenticate\w*|[aA]uthorize|is(Authenticated|Admin|LoggedIn)|helmet"
         r"|[aA]uth(Middleware|Required|Guard)|Auth|auth(?=,)|(csrf|CSRF)\w*|[rR]ateLimit\w*|\w{0,20}[lL]imiter"
         r"|adminOnly"
         r"|(verify|check|ensure)(Token|JWT|Jwt|Auth\w*|Permission|Role|LoggedIn))[,()]",
         ("a.js: app.post('/pay', requireLogin, pay)", "a.go: r.Use(AuthRequired())"), where="outside tests"),
    Rule("guard", _GUARD, "python javascript rust java csharp",
         r"\b(Depends|Security)\((require|verify|check|get_current|auth)\w*|\bpermission_classes\b(?=.{1,40}Is[A-Z])"
         r"|^class .{1,100}(Login|Permission)RequiredMixin"
         r"|\.(RequireAuthorization|UseAuthorization|UseAuthentication)\("
         r"|@(UseGuards|Roles|Valid|limiter\.limit|ratelimit|csrf_protect|user_passes_test)\b"
         r"|\.(route_layer|layer|wrap)\(.{0,80}([aA]uth|[cC]srf)|\.error_for_status\(\)",
         ("a.py: user = Depends(require_admin)", "a.ts: @UseGuards(AuthGuard)", "A.cs: app.UseAuthorization();"),
         where="outside tests"),
    Rule("guard", _GUARD, "javascript",
         r"^[ \t]*+(require(Auth|Admin|Login|Role)\w*|authenticate|authorize|authMiddleware)(\(.{0,80}\))?,$"
         r"(?![^()]{0,400}\})",
         ("a.js: post(\n«  requireAuth,\n»  pay)",), ("a.js: import {\n«  requireAuth,\n»} from 'a'",),
         where="outside tests"),
    Rule("guard", "Security middleware removed", "python",
         r"^[ \t]*+['\"][\w.]{1,80}\.(CsrfView|Authentication|Security)Middleware['\"]",
         ("settings.py: 'django.middleware.csrf.CsrfViewMiddleware',",), view="uncommented", where="outside tests"),
    Rule("guard", _GUARD, "python java csharp ruby",
         r"^[ \t]*+(@(\w{1,30}_required|requires?_(auth|login|permission|role)\w*|PreAuthorize|Secured|RolesAllowed)\b"
         r"|\[(Authorize|ValidateAntiForgeryToken)\b|before_action :(authenticate|authorize|require|verify|check"
         r"|ensure))",
         ("a.py: @permission_required('edit')", "A.cs: [Authorize]", "a.rb: before_action :authenticate_user!"),
         where="outside tests"),
)

CI_STEPS = (
    Rule("suppression", "CI step removed: `{}`", "ci",
         r"^ *- (?=(?:(?! *- ).*\n){0,40}? *(run|uses|script):)"
         r"(name: *|run: *(?=[^|>])|uses: *|(?=\w+:))"
         r"(?P<name>(?<=name: ).{1,200}|[^\s@]{1,60}( [a-z:]{1,20}(?=\s)){0,2})",
         (".github/workflows/a.yml: - name: Lint\n  run: make lint", ".github/workflows/a.yml: - run: make"),
         (".github/workflows/a.yml: - name: Linux\n  os: ubuntu",), view="uncommented"),
)

CI_COMMANDS = (
    Rule("suppression", "`{}` removed from CI", "ci",
         r"^ *(- |script: |run: )?([\w./-]{1,20} ){0,3}(?P<name>pytest|jest|vitest|rspec|mypy|ruff|tsc|eslint|rubocop"
         r"|flake8|pylint|pyright|bandit|pip-audit|golangci-lint|shellcheck|brakeman|govulncheck"
         r"|(make|npm|pnpm|yarn|run|go|cargo|dotnet|gradlew|mvn|rake) (test|lint|check|typecheck|vet|audit|verify"
         r"|clippy))(?=\s)",
         (".gitlab-ci.yml: - npm run lint", ".github/workflows/a.yml: run: |\n  uv run mypy ."),
         (".github/workflows/a.yml: name: pytest results",), view="uncommented"),
)

SCRIPT_COMMANDS = (
    Rule("suppression", "`{}` removed from a script", "config shell",
         r"(^\t@?([\w./$()-]{1,20} ){0,2}|&& |\": \"(?=\w+ ))"
         r"(?P<name>pytest|jest|vitest|mypy|ruff|tsc|eslint|flake8|golangci-lint|go vet|cargo clippy)(?=[\s\"])",
         ("Makefile: \tuv run mypy src", 'package.json: "build": "«tsc && »vite build"'),
         view="uncommented", within=r"(Makefile|package\.json) "),
    Rule("suppression", "Commit hook `{}` removed", "config", r"^ *- id: (?P<name>[\w-]{1,60})",
         (".pre-commit-config.yaml: - id: mypy",), view="uncommented", within="pre-commit-config"),
    Rule("suppression", "Warnings no longer fail the run: `{}` removed", "ci config shell",
         r"-D ?warnings\b|--max-warnings[ =]0|-Werror(?![\w=])|--?warnaserror|<TreatWarningsAsErrors>true",
         (".gitlab-ci.yml: - cargo clippy« -- -D warnings»",), view="uncommented"),
)
# fmt: on
