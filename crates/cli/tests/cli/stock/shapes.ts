// Makes garbage for the collector, with classes, maps, arrays and strings.
class Shape {
  constructor(public name: string, public sides: i32, public length: f64) {}
  toString(): string {
    return `${this.name}: ${(<f64>this.sides * this.length).toString()}`;
  }
}

const bySides = new Map<i32, Shape>();
for (let index: i32 = 0; index < 300; index++) {
  const sides: i32 = 3 + (index * 7) % 11;
  bySides.set(sides, new Shape("shape " + index.toString(16), sides, <f64>index / 8));
}
const keys: i32[] = bySides.keys().sort();
for (let index: i32 = 0; index < keys.length; index++) console.log(bySides.get(keys[index]).toString());
console.log(process.argv.slice(1).join("+") + " " + process.env.get("SHOP"));
console.error("done");
process.exit(3);
